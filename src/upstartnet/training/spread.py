"""Learning how far a regression misses: a split conformal interval with a size for each row."""

from dataclasses import replace

import numpy as np
from scipy.special import logit

from upstartnet.compiling import frozen
from upstartnet.model.axis import CELL
from upstartnet.model.network import Network
from upstartnet.model.spread import SHARES, TREND, Spread
from upstartnet.training import config
from upstartnet.training.additive.choosing import Chooser
from upstartnet.training.evidence import Evidence
from upstartnet.training.limits import Limits
from upstartnet.training.options import Constraints, Options
from upstartnet.training.rows import NUMERIC, Sample, TrainingTable
from upstartnet.training.trained import Draft
from upstartnet.workers import Workers

_MOST_ROWS = 20_000


def fit_spread(table: TrainingTable, draft: Draft, final: Network) -> Spread:
    """Sizes come from the errors on training rows, and quantiles from the draft's held-out ones."""
    assert isinstance(draft.network, Network)
    sample = draft.train[_at_most(config.SIZE_ROWS, draft.train)]
    matrix = table.matrix[sample.rows]
    predictions = final.answers(matrix)[:, 0]
    sizes = np.abs(sample.labels - predictions)
    sizes += config.LEAST_SIZE * np.average(sizes, weights=sample.weights) or 1.0
    widened = replace(
        table,
        matrix=frozen(np.column_stack([matrix, predictions])),
        n_codes=np.append(table.n_codes, NUMERIC),
        order=np.append(len(table.n_codes), table.columns),
        groups=None if table.groups is None else table.groups[sample.rows],
    )
    limits = Limits(max_depth=0, max_effects=config.SIZE_EFFECTS)
    options = Options("curved", limits=limits, constraints=Constraints(most_together=1))
    chooser = Chooser(widened, Evidence(np.ones(len(sample))), options, Workers(silent=True))
    plan = chooser.choose(Sample(np.arange(len(sample)), sizes, sample.weights), "gamma").plan
    lowest = min(draft.train.labels.min(), draft.held.labels.min())
    spread = Spread(plan.network(), SHARES, bool(lowest >= 0), _trends(table, final))
    # Refitting changes the errors. Rows that both networks trained on show by how much.
    held = error_quantiles(spread, table, draft.network, draft.held)
    before = error_quantiles(spread, table, draft.network, draft.train)
    after = error_quantiles(spread, table, final, draft.train)
    return replace(spread, quantiles=np.sort(held + after - before))


def _trends(table: TrainingTable, network: Network) -> np.ndarray:
    """Beyond its training range, a column may go on moving the score as much as it did within."""
    moves: dict[int, float] = {}
    for effect in network.nodes[0].effects:
        axis, *others = effect.axes
        if not others and axis.quantity.source == CELL and len(axis.knots) > 1 and not axis.runs_on:
            moves[axis.quantity.column] = np.ptp(effect.values[: len(axis.knots)])
    trends = np.zeros(len(moves), TREND)
    for index, (column, move) in enumerate(moves.items()):
        low, high = np.nanmin(table.matrix[:, column]), np.nanmax(table.matrix[:, column])
        trends[index] = column, low, high, config.TREND_DOUBT * move / 2 / (high / 2 - low / 2)
    return trends


def error_quantiles(
    spread: Spread,
    table: TrainingTable,
    network: Network,
    sample: Sample,
    added: np.ndarray | None = None,
) -> np.ndarray:
    """Of errors over their sizes, with any amounts `added` to the network's scores."""
    some = _at_most(_MOST_ROWS, sample)
    sample, matrix = sample[some], table.matrix[sample.rows[some]]
    scores = network.scores(matrix) + (0.0 if added is None else added[some])
    predictions = network.link.answers(scores)[:, 0]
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
