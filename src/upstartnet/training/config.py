"""The tuned numbers of training. `benchmarks/ablation.py` shows what each mechanism is worth."""

# Held-out rows

N_FOLDS = 5
# Folds are held out in turn until their rows, with more for many classes, come to about so many.
COUNTED_FOLD_WORK = 12_000

# Evidence

FEWEST_ROWS = 3  # That any value of a table rests on.
COMMON_ROWS = 20  # That show a value to be common, or a row to recur.
# A weight is capped at so many times that of the row a tenth of the way down, or so many rows down.
HEAVIEST_WEIGHT, HEAVY_ROWS = 5, 300
# A stray target's residual is so many times the other targets' deviation, and its row's effects.
STRAY_LEAD = 5

# The shapes of effects

KNOT_DENSITY, MOST_KNOTS = 0.5, 64  # A curve starts with this times the root of the rows.
END_SHARE = 0.001  # Of the rows, that lie beyond each end of a curve.
SMOOTHNESS = 1.25  # The k-th wave of a curve or grid is fainter by k to this power.
STEP_NATS = 12  # That a step must show, being the best of as many cuts as there are rows.
GRID_KNOTS = 9  # On each side, at first.
GRID_SHAPES = 30, 600  # A grid takes half of its products and so many more, up to so many.
LIKE_COLUMNS, NEW_CONTRAST = 0.7, 0.9  # Rank correlations: least of two columns, most with either.

# Their prior

FIRST_VARIANCE = 0.03  # Of a weight, until the rows say otherwise.
VARIANCE_SPREAD = 2.0  # Of the logarithm of a part's variance, around its family's.
DAMPING = 0.8  # The share of the way to its best that a variance moves in a round.

# The search. Shares are of the stake: the loss, or so many times the gain if that is less.

GAIN_FACTOR = 2
SETTLED = 0.006  # Rounds end, and the path is refitted, when this share is saved or given away.
SLIGHTEST_SHARE = 1e-4  # That a step of the solver, or a curve's knots, must be worth.
LEAST_NATS = 0.5  # Or so many nats, if that is more. Anything new must promise twice as much.
DETAIL_LEAD = 5  # Or so many times as much, if it is detail that takes many slots.
VALUE_PRICE = 0.02  # More nats for each value apart. Luck earns under 0.005, and codes over 0.05.
# These bound the time.
NODE_ROWS = 50_000  # That a node is searched on.
JOINT_WEIGHTS, ROWS_A_WEIGHT = 500, 4  # In the joint posterior; fewer with many classes.
SOLVER_STEPS, MOST_ROUNDS = 4, 7
PAIRED_COLUMNS, GRIDS_A_ROUND, GRIDS_A_COLUMN = 32, 12, 3

# The size. A fit flatters its training loss by a nat for each degree of freedom, and by more:

CONSULTANT_PRICE = 2.0  # for a consultant's degree, since a fit to its rows has chosen them;
SELF_SELECTION = 4.0  # and, in routing by class, for each degree of the node that routes.
ROUTING_PRICE = 2.0  # Nats, for a consultant and for each effect that it promises.
# Consultants must promise this share of the root's loss, and so many nats. Each must save a tenth.
ROUTING_SHARE, ROUTING_NATS = 0.04, 15
NEGLIGIBLE_LOSS = 0.01  # Nats a row.
LINK_LEAD = 0.005  # The share of squared error that a log link must save.

# A regression's intervals

SIZE_EFFECTS, SIZE_ROWS = 8, 4000  # The size of an error is noisy, so more would mostly cost time.
LEAST_SIZE = 0.005  # Of the mean error, added to each, since the gamma loss takes no 0.
TREND_DOUBT = 1.5  # Times a curve's mean slope, by which intervals widen beyond its range.

# Scorecards

MOST_LINES, MOST_BANDS = 60, 8  # In the card, and for one column's values: a page that is read.
FINE_BANDS, FINE_LEVELS = 30, 100  # That a number, and at most a category, starts with.
TAIL_SHARE = 0.01  # A number's ends start with bands of so few rows, where risk often gathers.
LINE_PRICE = 2.0  # Nats that a line must gain. From 1 to 3 the AUC is level, but less adds zigzags.
BAND_VARIANCE = 0.4  # Of the prior on a band's log-odds.
CARD_ROWS, CARD_COLUMNS = 50_000, 40  # That bands are chosen on; these bound the time.

# Nodes of one test or rule, their pruning, and the committee

DEPTH = 10  # Of every kind of node that may have many branches.
SPLIT_DEPTH = 40  # A node of one test has only two.
EDGE_ROWS = 20_000  # From which a number's thresholds are taken.
SLIGHTEST_WEIGHT = 1e-3  # Of an average row's: a class that is weighted to less is let go.
PRUNING_SLACK = 0.2  # Standard errors of held-out error that a smaller network may give away.
SMOOTHING_RANGE = 0.5, 16_384.0  # Rows that a branch borrows from its parent.
MOST_FLOOR = 1e-3  # The share of probability that is spread evenly, at the most.

RECURRING = 1.5  # Observations of an average distinct row, from which they are held out one by one.
TRIAL_ROWS = 60_000  # On each side of a fold on which trees are tried.
# A large table is first tried on so few rows. If trees lag there, they get no more, unless their
# error is under this share of that on a quarter of those rows.
GLIMPSE_ROWS, FAST_LEARNING = 8000, 0.85
SPLIT_LEAD = 1.5  # Standard errors by which their error must beat that of effects.
# A trial has four fifths of the rows. So trees that lead, and still learn fast, may have this much
# more log loss in it.
LOSS_DOUBT = 1.25
# An error this small suggests that the label is a rule, and rules are then always sought. If it is
# also this share of the commonest class's error, it needs no lead.
NEARLY_EXACT = 0.03
UNSEEN_ERRORS = 3  # That held-out rows without any cannot rule out: the rule of three.
# Rules seldom make up for single tests with so many times the errors to beat or, where labels are
# noisy, so many times the log loss.
RULE_REACH, LOSS_REACH = 2.0, 1.05

RULE_CELLS, RULE_ROWS = 500_000, (1000, 10_000)  # That rules are sought on; these bound the time.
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
MEMBER_NODES, MEMBER_CELLS = 20_000, 800_000  # About the most in a tree; cells are nodes x classes.

# Corrections

# The depth and the usual branches of each size that is tried, the largest first.
CORRECTION_SIZES = ((14, 128), (8, 24), (3, 8))
CORRECTION_FAR_ENOUGH = 10.0  # Shrinkage times rounds. A size that helps so long is not too large.
# A trial has as many rounds as visit so many rows, within these bounds.
CORRECTION_VISITS, CORRECTION_ROUNDS = 20_000_000, (80, 600)
CORRECTION_PATIENCE = 30, 0.0005  # So many rounds must save this share of the held-out loss.
CORRECTION_EVIDENCE = 2.0  # Standard errors by which that loss must fall, or none is kept.
NEARLY_PERFECT = 0.002  # A held-out log loss behind which none is tried.
CORRECTION_GROWTH = 1.25  # All rows bear so many times the corrections that a trial's rows do.
CORRECTION_RATE = 0.1  # The shrinkage, unless the rows are so many that rounds must be few:
CORRECTION_REACH = 40.0  # it is then this much over their number.
CORRECTION_LONGEST_RATE = 0.5  # However few are asked for.
CORRECTION_PENALTY = 10.0  # The curvature that holds a branch's amount to 0: 25 to 50 rows.
NUMBER_CURVATURE = 0.4  # Of a regression's row, which tells more than a doubtful label's 0.25.
# Each correction chooses its tests on this share of the rows, within these bounds,
CORRECTION_ROWS, CORRECTION_DRAWN = 0.8, (40, 100_000)
# and likewise of the columns. Each node tries the same share of those.
CORRECTION_COLUMNS, CORRECTION_PLACES = 0.75, (4, 256)
CORRECTION_SLOTS = 64  # Into which a correction merges a number's bins.
CORRECTION_FEWEST = 10  # Drawn rows that are worth no further test.
