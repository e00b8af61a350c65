"""Learning how far a regression misses: a split conformal interval with a size for each row."""

from dataclasses import replace

import numpy as np
from scipy.special import logit

from upstartnet.compiling import frozen
from upstartnet.fitted import AnyNetwork
from upstartnet.model.axis import CELL
from upstartnet.model.histogram import cuts_between
from upstartnet.model.network import Network
from upstartnet.model.spread import SHARES, TREND, Spread
from upstartnet.training import config
from upstartnet.training.additive.choosing import Chooser
from upstartnet.training.evidence import Evidence
from upstartnet.training.limits import Limits
from upstartnet.training.options import Constraints, Options
from upstartnet.training.rows import IGNORED, NUMERIC, Sample, TrainingTable
from upstartnet.training.trained import Draft
from upstartnet.workers import Workers

_MOST_ROWS = 20_000
_BANDS = {3: 90, 6: 1800}  # Of exposure, and the fewest held-out rows for so many.
_MANY_ZEROS = 0.05


def fit_spread(
    table: TrainingTable, draft: Draft, final: AnyNetwork, exposure: int | None = None
) -> Spread:
    """Sizes come from the errors on training rows, and quantiles from the draft's held-out ones.

    With the column of an `exposure`, the rows' targets are rates and their weights include it.
    """
    assert isinstance(final, Network)
    sizes = _size_network(
        table, draft.train[_at_most(config.SIZE_ROWS, draft.train)], final, exposure
    )
    rates = np.append(draft.train.labels, draft.held.labels)
    spread = Spread(sizes, SHARES, bool(rates.min() >= 0), _trends(table, final), exposure)
    exposures = _exposures(table, np.append(draft.train.rows, draft.held.rows), exposure)
    if np.mean(rates == 0) >= _MANY_ZEROS and rates.max() > 0:
        spread = replace(spread, least_above_zero=float((rates * exposures)[rates > 0].min()))
    spread = replace(spread, band_edges=_band_edges(exposures[len(draft.train) :]))
    # Refitting changes the errors. Rows that both networks trained on show by how much.
    held = error_quantiles(spread, table, draft.network, draft.held)
    before = error_quantiles(spread, table, draft.network, draft.train)
    after = error_quantiles(spread, table, final, draft.train)
    moved = held + after - before
    # Few held-out rows may be lucky, and new rows are no easier than those of training.
    is_upper = np.resize(SHARES > 0.5, len(moved))
    quantiles = np.where(is_upper, np.maximum(moved, after), np.minimum(moved, after))
    return replace(spread, quantiles=np.sort(quantiles.reshape(-1, len(SHARES))).ravel())


def _exposures(table: TrainingTable, rows: np.ndarray, exposure: int | None) -> np.ndarray:
    return np.ones(len(rows)) if exposure is None else table.matrix[rows, exposure]


def _band_edges(exposures: np.ndarray) -> np.ndarray:
    """Between thirds of these held-out rows, or sixths of many."""
    n_bands = max((n for n, fewest in _BANDS.items() if len(exposures) >= fewest), default=1)
    return cuts_between(exposures, n_bands)


def _size_network(
    table: TrainingTable, sample: Sample, final: Network, exposure: int | None
) -> Network:
    """It predicts the size of an error, over the root of any exposure."""
    matrix, exposures = table.matrix[sample.rows], _exposures(table, sample.rows, exposure)
    rates, weights = final.answers(matrix)[:, 0], sample.weights / exposures
    sizes = np.abs(sample.labels - rates) * np.sqrt(exposures)
    sizes += config.LEAST_SIZE * np.average(sizes, weights=weights) or 1.0
    n_codes = np.append(table.n_codes, NUMERIC)
    added = [len(table.n_codes)] if exposure is None else [len(table.n_codes), exposure]
    n_codes[added] = NUMERIC
    if table.groups is not None and len(np.unique(table.groups[sample.rows])) < config.COMMON_ROWS:
        n_codes[:] = IGNORED  # It would learn each group's own error, and nothing of new ones.
    widened = replace(
        table,
        matrix=frozen(np.column_stack([matrix, rates])),
        n_codes=n_codes,
        order=np.append(added, table.columns),
        groups=None if table.groups is None else table.groups[sample.rows],
    )
    limits = Limits(max_depth=0, max_effects=config.SIZE_EFFECTS)
    options = Options("curved", limits=limits, constraints=Constraints(most_together=1))
    chooser = Chooser(widened, Evidence(np.ones(len(sample))), options, Workers(silent=True))
    return chooser.choose(Sample(np.arange(len(sample)), sizes, weights), "gamma").plan.network()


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
    network: AnyNetwork,
    sample: Sample,
    added: np.ndarray | None = None,
) -> np.ndarray:
    """Of errors over their sizes, with any amounts `added` to the network's scores."""
    assert isinstance(network, Network)
    some = _at_most(_MOST_ROWS, sample)
    sample, matrix = sample[some], table.matrix[sample.rows[some]]
    scores = network.scores(matrix) + (0.0 if added is None else added[some])
    rates, exposures = network.link.answers(scores)[:, 0], spread.exposures(matrix)
    errors = (sample.labels - rates) * exposures / spread.sizes(matrix, rates)
    weights, bands = sample.weights / exposures, spread.bands(matrix)
    members = (bands == band for band in range(len(spread.band_edges) + 1))
    rows = [chosen if chosen.any() else ~chosen for chosen in members]
    return np.concatenate([_quantiles(errors[chosen], weights[chosen]) for chosen in rows])


def _quantiles(errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    # A new error falls below the k-th of n with chance k / (n + 1).
    order = np.argsort(errors)
    errors, weights = errors[order], weights[order] / weights.mean()
    shares = (np.cumsum(weights) + (1 - weights) / 2) / (len(errors) + 1)
    # Few errors cannot show the far tails, which are taken to fall off exponentially.
    beyond = logit(SHARES) - logit(SHARES.clip(shares[0], shares[-1]))
    decay = np.average(np.abs(errors - np.median(errors)), weights=weights)
    return np.interp(SHARES, shares, errors) + decay * beyond


def _at_most(n_rows: int, sample: Sample) -> slice:
    return slice(None, None, -(-len(sample) // n_rows))
