"""The tuned numbers of training. `benchmarks/ablation.py` shows what each mechanism is worth."""

# Held-out rows

N_FOLDS = 5
# Folds are held out in turn until their rows, with more for many classes, come to about so many.
FOLD_WORK, COUNTED_FOLD_WORK = 3000, 12_000  # For nodes of effects, and for the quicker kinds.
# Repeated rows are separate observations where they average so many copies and fill a quarter of
# the possible rows, or where one row has so many times the copies of a typical one.
FEWEST_REPEATS, SATURATION, BLOCK_REPEATS = 1.5, 4, 20
FEWEST_WEIGHTY_ROWS = 30  # Weights that are no counts are trimmed if they leave fewer in effect.

# The parts of a node of effects

# For each family: the prior variance of a weight, in units of a column's share of the signal, and
# the nats of evidence that a part must earn. Products pay by `RARITY` instead.
FAMILIES = {
    "line": (0.2, 0.5),
    "flag": (0.2, 1.0),
    "ramp": (0.1, 2.0),
    "jump": (0.25, 4.0),
    "plain product": (0.05, 0.0),
    "product": (0.05, 0.0),
    "levels": (0.05, 1.5),
    "curve": (0.025, 1.5),
    "exact values": (0.025, 3.0),
    "grid": (0.01, 4.0),
}
# The signal is the variance of the node's scores, plus 1, to this power: where classes part well,
# weights are large and cancel. One fixed prior overfits noisy tables and underfits clean ones.
SIGNAL_POWER, MOST_SIGNAL = 1.5, 50
TERM_SPREAD, TABLE_SPREAD = 1.1, 1.5  # Of the logarithm of a part's variance, around its family's.
RARITY = 0.7  # Nats for each factor of e by which products on offer outnumber those taken.
CONTRAST_PRICE = 4.0  # Added for a difference or ratio, which is harder to read than its columns.
SIZE_COST = 5e-5  # Of the loss, added to every price: many rows make trifles significant.
DECIDED = 6  # A plain column's price is scaled by the share that the rows decide, to this power.
KEEP = 0.7  # Of its price, to stay. With 1, parts at the margin come and go in every round.
SMOOTHNESS = 0.75  # The k-th wave of a curve or grid is fainter by k to this power.
CURVE_KNOTS, GRID_KNOTS = 0.6, 1.5  # Times the square root, and the fourth root, of the rows.
REFINE = 0.6  # A grid gets finer once the rows decide this share of its weights.
JUMP_EVIDENCE = 8  # Nats by which a step must beat a slope on the rows around it.
LIKE_COLUMNS, NEW_CONTRAST = 0.7, 0.9  # Rank correlations: least of two columns, most with either.
WILD_LINE = 2.0  # A line that reaches further joins no product, where it would extrapolate.
NOISE = 0.002  # The share of labels taken to be random while fitting.
WILD_TARGET = 10  # A target is held within so many times the reach of the usual ones.
SHARPNESS_PULL = 2.0  # Of calibration towards none, so that a few rows cannot move it far.

# The search for those parts

MOST_ROUNDS = 10
SETTLED = 0.04  # Once a round saves less than this share of the loss, prices start to fall,
FALL = 0.4  # by this factor a round,
LEAST_SAVING = 0.003  # until held-out rows show that it saves less than this share.
# These bound the time. Doubling any gains under 0.5 % on most tables.
NODE_ROWS, SCREENED_ROWS = 50_000, 6000  # That a node is searched on, and its products screened on.
MOST_TERMS, BATCH = 400, 48  # In a node, and at the least in a round.
POOL, GRIDS = 160, 10  # The factors whose products, and the grids, that are tried in a round.
PASSES = 8  # Of the solver in a round.
# Many classes share these budgets: of terms, to bound the memory, and of the pool, since each class
# is screened on few rows, where a narrow product beats a broad one by luck.
TERM_BUDGET, POOL_BUDGET, LEAST_ALLOWANCE = 32_000, 6400, 32

# Consultants

# Consultants are sought if their likely gain is so many nats, and this share of the root's loss.
ROUTING_NATS, ROUTING_SHARE = 10, 0.001
RANGE_LEAD = 3  # Routing by the predicted number gains so many times what a quick look suggests.
SELF_SELECTION = 4  # Nats for each fitted weight that routing by class only seems to gain.
NODE_COST = 0.001  # Of the loss, that a consultant must save.
TRAINING_SAY = 0.3  # Of training rows in ranking consultants, which one fold ranks noisily.
LUCK = 0.5  # Standard errors of held-out loss that a smaller network may give away.

# A regression's intervals

SIZE_EFFECTS, SIZE_ROWS = 8, 4000  # The size of an error is noisy, so more would mostly cost time.
LEAST_SIZE = 0.005  # Of the mean error, added to each, since the gamma loss takes no 0.

# Scorecards

MOST_LINES, MOST_BANDS = 60, 8  # In the card, and for one column's values: a page that is read.
FEWEST_BAND_ROWS = 5  # However strong their evidence seems.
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

TRIAL_ROWS = 60_000  # On each side of a fold on which trees are tried.
SPLIT_LEAD = 1.5  # Standard errors by which their error must beat that of effects.
# An error this small suggests that the label is a rule, and rules are then always sought. If it is
# also this share of the commonest class's error, it need only be `EXACT_LEAD` of the rival's.
NEARLY_EXACT, EXACT_LEAD = 0.03, 2 / 3
RULE_REACH = 2.0  # Rules seldom make up for single tests with so many times the errors to beat.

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
