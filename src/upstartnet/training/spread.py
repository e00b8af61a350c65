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
    own = draft.train[:: -(-len(draft.train) // config.SIZE_ROWS)]
    matrix, predictions = _predicted(table, draft, own, options.loss)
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
    lowest = min(draft.train.labels.min(), draft.held.labels.min())
    spread = Spread(plan.network(plan.calibration), SHARES, bool(lowest >= 0))
    return with_quantiles(spread, table, draft, options.loss, np.zeros(len(draft.held)))


def with_quantiles(
    spread: Spread, table: TrainingTable, draft: Draft, loss: str, added: np.ndarray
) -> Spread:
    """`spread` for a model that adds these amounts to the draft's held-out scores."""
    some = slice(None, None, -(-len(draft.held) // _MOST_HELD_ROWS))
    held = draft.held[some]
    matrix, predictions = _predicted(table, draft, held, loss, added[some])
    errors = (held.labels - predictions) / spread.sizes(matrix, predictions)
    return replace(spread, quantiles=_quantiles(errors, held.weights))


def _predicted(
    table: TrainingTable, draft: Draft, sample: Sample, loss: str, added: np.ndarray | float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    matrix = table.matrix[sample.rows]
    scores = draft.network.descend(matrix)[0][:, 1] + added
    return matrix, scores if loss == "squared_error" else np.exp(scores)


def _quantiles(errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A new error falls below the k-th of n with chance k / (n + 1)."""
    order = np.argsort(errors)
    weights = weights[order] / weights.mean()
    shares = (np.cumsum(weights) + (1 - weights) / 2) / (len(errors) + 1)
    return np.interp(SHARES, shares, errors[order])
