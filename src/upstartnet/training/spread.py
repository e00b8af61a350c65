"""Learning how far a regression misses: a split conformal interval with a size for each row."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import logit

from upstartnet.compiling import frozen
from upstartnet.network.record import Network
from upstartnet.network.spread import SHARES, Spread
from upstartnet.training import config
from upstartnet.training.cumulative import choose_network
from upstartnet.training.limits import Limits
from upstartnet.training.options import Constraints, Options
from upstartnet.training.rows import NUMERIC, Sample, TrainingTable
from upstartnet.training.trained import Draft
from upstartnet.workers import Workers

_MOST_ROWS = 20_000


def fit_spread(table: TrainingTable, draft: Draft, final: Network, options: Options) -> Spread:
    """Sizes come from the errors on training rows, and quantiles from the draft's held-out ones."""
    own = draft.train[_at_most(config.SIZE_ROWS, draft.train)]
    matrix, predictions = _predicted(table, final, own, options.loss)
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
    # Refitting changes the errors. Rows that both networks trained on show by how much.
    held, before, after = (
        error_quantiles(spread, table, network, rows, options.loss)
        for network, rows in (
            (draft.network, draft.held),
            (draft.network, draft.train),
            (final, draft.train),
        )
    )
    return replace(spread, quantiles=np.sort(held + after - before))


def error_quantiles(
    spread: Spread,
    table: TrainingTable,
    network: Network,
    sample: Sample,
    loss: str,
    added: np.ndarray | None = None,
) -> np.ndarray:
    """Of errors over their sizes, with any amounts `added` to the network's scores."""
    some = _at_most(_MOST_ROWS, sample)
    sample, more = sample[some], 0.0 if added is None else added[some]
    matrix, predictions = _predicted(table, network, sample, loss, more)
    errors = (sample.labels - predictions) / spread.sizes(matrix, predictions)
    # A new error falls below the k-th of n with chance k / (n + 1).
    order = np.argsort(errors)
    weights = sample.weights[order] / sample.weights.mean()
    shares = (np.cumsum(weights) + (1 - weights) / 2) / (len(errors) + 1)
    # Few errors cannot show the far tails, which are taken to fall off exponentially.
    beyond = logit(SHARES) - logit(SHARES.clip(shares[0], shares[-1]))
    decay = np.average(np.abs(errors - np.median(errors)), weights=sample.weights)
    return np.interp(SHARES, shares, errors[order]) + decay * beyond


def _at_most(n_rows: int, sample: Sample) -> slice:
    return slice(None, None, -(-len(sample) // n_rows))


def _predicted(
    table: TrainingTable, network: Network, sample: Sample, loss: str, added: Any = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    matrix = table.matrix[sample.rows]
    scores = network.descend(matrix)[0][:, 1] + added
    return matrix, scores if loss == "squared_error" else np.exp(scores)
