"""Every tuned number of training. `benchmarks/ablation.py` shows what each mechanism is worth."""

# Held-out rows

N_FOLDS = 5
# Repeated rows are separate observations where they average so many copies and fill a quarter of
# the possible rows, or where one row has so many times the copies of a typical one.
FEWEST_REPEATS, SATURATION, BLOCK_REPEATS = 1.5, 4, 20

# Nodes of effects

#           BIAS LINE FLAG RAMP JUMP PP   PROD LEV  CURVE EXACT GRID
VARIANCES = (30, 0.4, 0.4, 0.2, 0.5, 0.1, 0.1, 0.1, 0.05, 0.05, 0.02)
PRICES = (0.0, 0.5, 1.0, 2.0, 4.0, 0.0, 0.0, 1.5, 1.5, 3.0, 4.0)
RARITY = 0.7
CONTRAST_PRICE = 4.0
SIZE_COST = 5e-5
KEEP = 0.7
FALL = 0.4
WILD = 1.2
SANDWICH = 1
RANGE_LEAD = 3
LEAST = 0.1
POWER = 12
SETTLED = 0.05
TEMPERS = (1.25, 1, 0.8)
TERM_SPREAD, TABLE_SPREAD = 1.1, 1.5
LIKE_COLUMNS = 0.7
GRID_KNOTS, CURVE_KNOTS = 1.5, 0.6
RAMPS = ((0, 3), (3, 6), (1, 5), (0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (5, 6))
SMOOTHNESS, GRID_SMOOTHNESS = 0.8, 0.7
JUMP_EVIDENCE = 8
KNOT_PRICE = 0.02
TOLERANCE = 2e-4
SCREENED_ROWS = 6000
GRAM_ROWS = 7
MOST_ROUNDS = 10
LEAST_SAVING = 0.003
DAMPING = 0.5
PASSES, TERM_PASSES = 8, 4
POOL = 160
MOST_TERMS = 400
BATCH, GROWTH = 48, 0.7
GRIDS = 12
NOISE = 0.002
FIRST_ROWS = 8000
NODE_ROWS = 50_000
FOLD_WORK = 3000
Z = 1.0
FAIL = 0.002
ROUTING_SHARE, ROUTING_NATS, TEST_HANDICAP = 0.001, 10, 1.5
PATIENCE = 1
NODE_COST = 0.001
ALPHA, OPTIMISM, LUCK = 0.3, 1.5, 0.5
DEBUG = 0
REFINE = 0.6
INIT = 0.0
COARSE = 1
S0, S1, SREG, SMAX, SP, SA, SC = 1.0, 3, 0.5, 50, 1.5, 0.5, 0.5
TAKE = 0.001
DEPTH_E = 10
FINISH = 1e9
BOLD = (3, 5, 6)
BOLD_POWER, BOLD_MOST = 1.0, 8
LIST = 1.5
TIE, LEAD, CS, BV = 0.7, 1.5, 0.9, 1
FEWEST_WEIGHTY_ROWS = 30
SELF = 4.0
COUNTED_FOLD_WORK = 12_000
SHARPNESS_PULL = 2.0
WILD_TARGET = 10

# A regression's intervals

SIZE_EFFECTS, SIZE_ROWS = 8, 4000  # The size of an error is noisy, so more would mostly cost time.
LEAST_SIZE = 0.005  # Of the mean error, added to each, since the gamma loss takes no 0.

# Scorecards

MOST_LINES, MOST_BANDS = 60, 8  # In the card, and for one column's values: a page that is read.
BAND_SHARE = 0.02  # Of the rows, at the least.
FINE_BANDS = 30  # That a number starts with.
LINE_PRICE = 2.0  # Nats that a line must gain. From 1 to 3 the AUC is level, but less adds zigzags.
BAND_VARIANCE = 0.4  # Of the prior on a band's log-odds.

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

# Corrections

# The depth and the usual branches of each size that is tried, the largest first.
CORRECTION_SIZES = ((14, 128), (8, 24), (3, 8))
CORRECTION_RATE = 0.1  # The shrinkage, unless the rows are so many that rounds must be few:
CORRECTION_REACH = 40.0  # it is then this much over their number.
CORRECTION_PENALTY = 10.0  # The curvature that holds a branch's amount to 0: about 50 rows.
CORRECTION_ROWS = 0.5  # The share that each correction chooses its tests on,
CORRECTION_COLUMNS = (
    0.75  # and its share of the columns, of which each node tries that share again.
)
CORRECTION_SLOTS = 64  # Into which a correction merges a number's bins.
CORRECTION_FEWEST = 16  # Drawn rows that are worth no further test.
CORRECTION_EVIDENCE = 2.0  # Standard errors by which held-out loss must fall, or none is kept.
