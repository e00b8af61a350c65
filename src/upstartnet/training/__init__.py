"""From encoded rows to a network: one grower and one pruning, for any learner and loss."""
