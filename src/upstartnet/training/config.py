"""Every tuned number of training. `benchmarks/ablation.py` shows what each mechanism is worth."""

# Held-out rows

N_FOLDS = 5
# Repeated rows are separate observations where they average so many copies and fill a quarter of
# the possible rows, or where one row has so many times the copies of a typical one.
FEWEST_REPEATS, SATURATION, BLOCK_REPEATS = 1.5, 4, 20

# Nodes of effects


# Nodes of one test or rule, their pruning, and the committee

DEPTH = 10  # Of the paper's units and wrapped classifiers, whose nodes have many branches.
SPLIT_DEPTH = 40  # A node of one test has only two.
PRUNING_SLACK = 0.2  # Standard errors of held-out error that a smaller network may give away.

# One-test nodes give coarser probabilities, so their errors count for this share more.
SPLIT_HANDICAP = 0.07
# An error this small suggests that the label is a rule. Rules are then always sought, and they
# need only tie if it is also this small a share of the error of naming the commonest class.
NEARLY_EXACT = 0.03
RULE_REACH = 2.0  # Rules seldom make up for single tests with so many times the errors to beat.

MOST_RULES = 40  # Each is a further column for every node to try.
MOST_CONDITIONS = 6  # A longer rule is hard to read, and a consultant can add to it.
RULE_PATIENCE = 12  # The search ends after so many starts in a row lead nowhere.
# A condition is the best of many, so it must add more chi-square than chance would: this much, 1
# for each level that it could list, and a share of the rule's own, which keeps large tables' short.
CONDITION_PENALTY = 5.0
CONDITION_SHARE = 0.015
LEAST_VARIANCE = 0.02  # Of a row's label, so that rows that seem certain cannot make a rule alone.

CURVED_EVERY = 12  # One member in so many has curved nodes, which take far longer to fit.
COLUMN_SHARE = 0.75  # That each curved member after the first may use, to make them unlike,
FEWEST_COLUMNS_TO_SHARE = 12  # if there are so many that some can be spared.
COLUMNS_TRIED = 1.5  # By a random test, times the root of their number; fewer makes trees larger.
