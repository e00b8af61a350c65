"""Every tuned number of training. `benchmarks/ablation.py` measures what the mechanisms are worth."""

# Held-out rows

N_FOLDS = 5

# Nodes of effects


# Nodes of one test or rule, their pruning, and the committee
