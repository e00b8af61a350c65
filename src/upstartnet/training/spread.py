"""Learning how far a regression misses: a split conformal interval with a size for each row."""

from dataclasses import replace

import numpy as np

from upstartnet.compiling import frozen
from upstartnet.network.spread import SHARES, Spread
from upstartnet.training import config
from upstartnet.training.cumulative import choose_network
from upstartnet.training.limits import Limits
from upstartnet.training.options import Constraints, Options
from upstartnet.training.pruning import Draft
from upstartnet.training.rows import NUMERIC, Sample, TrainingTable
from upstartnet.workers import Workers

_MOST_HELD_ROWS = 50_000


def fit_spread(table: TrainingTable, draft: Draft, options: Options) -> Spread:
    """Sizes come from the draft's errors on its own rows, and quantiles from the held-out ones."""

    def predicted(sample: Sample, most: int) -> tuple[Sample, np.ndarray, np.ndarray]:
        some = sample[:: -(-len(sample) // most)]
        matrix = table.matrix[some.rows]
        scores = draft.network.descend(matrix)[0][:, 1]
        return some, matrix, scores if options.loss == "squared_error" else np.exp(scores)

    own, matrix, predictions = predicted(draft.train, config.SIZE_ROWS)
    sizes = np.abs(own.labels - predictions)
    sizes += config.LEAST_SIZE * np.average(sizes, weights=own.weights) or 1.0
    widened = replace(
        table,
        matrix=frozen(np.column_stack([matrix, predictions])),
        n_codes=np.append(table.n_codes, NUMERIC),
        order=np.append(len(table.n_codes), table.columns),
        groups=None if table.groups is None else table.groups[own.rows],
    )
    limits = Limits(max_depth=0, max_effects=config.SIZE_EFFECTS)
    plain = Options("curved", False, limits, Constraints(most_together=1), "gamma", options.seed)
    sample = Sample(np.arange(len(own)), sizes, own.weights)
    no_folds = np.zeros(len(own), np.int8), 0  # A root alone has nothing to prune.
    plan = choose_network(widened, sample, *no_folds, plain, Workers(silent=True), False)

    held, matrix, predictions = predicted(draft.held, _MOST_HELD_ROWS)
    lowest = min(draft.train.labels.min(), draft.held.labels.min())
    spread = Spread(plan.network(plan.calibration), SHARES, bool(lowest >= 0))
    errors = (held.labels - predictions) / spread.sizes(matrix, predictions)
    return replace(spread, quantiles=_quantiles(errors, held.weights))


def _quantiles(errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A new error falls below the k-th of n with chance k / (n + 1)."""
    order = np.argsort(errors)
    weights = weights[order] / weights.mean()
    shares = (np.cumsum(weights) + (1 - weights) / 2) / (len(errors) + 1)
    return np.interp(SHARES, shares, errors[order])
