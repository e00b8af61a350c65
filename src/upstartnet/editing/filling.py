"""Giving an edited table's blanks their values, and a newly named effect its lines."""

from dataclasses import replace

import numpy as np

from upstartnet.editing.values import as_scores, as_values
from upstartnet.fitted import Fitted
from upstartnet.model.axis import CELL, HOUR, Axis, Quantity
from upstartnet.model.network import Network
from upstartnet.training.additive.columns import LevelBasis, NumberBasis, basis_of
from upstartnet.training.additive.refill import Ties, allowed_in, refilled
from upstartnet.training.fit import Training
from upstartnet.training.scorecard.bands import round_edges
from upstartnet.training.trained import Trained

_KNOTS, _GRID_KNOTS, _CALENDAR_KNOTS = 9, 5, 24
_BANDS, _GRID_BANDS = 5, 3


def default_axes(training: Training, subject: tuple[Quantity, ...]) -> tuple[Axis, ...]:
    """Few enough lines to edit further."""
    axes, is_pair = [], len(subject) == 2
    for quantity in subject:
        basis = basis_of(quantity, training.table, training.distinct.rows, allowed_in(training))
        n_knots = _GRID_KNOTS if is_pair else _CALENDAR_KNOTS if quantity.source >= HOUR else _KNOTS
        alone = basis.effects(1) if isinstance(basis, LevelBasis) and not is_pair else []
        axis = alone[0].axes[0] if alone else basis.grid_side(n_knots).axis
        if training.options.scale and isinstance(basis, NumberBasis):
            is_date = quantity.source == CELL and quantity.column in training.table.dates
            knots = _edges(basis, _GRID_BANDS if is_pair else _BANDS, is_date).repeat(2)
            axis = replace(axis, knots=knots if len(knots) else np.zeros(1))
        axes.append(axis)
    return tuple(axes)


def _edges(basis: NumberBasis, n_bands: int, is_date: bool) -> np.ndarray:
    """The round numbers that come nearest to dividing the rows evenly."""
    edges = round_edges(basis.values, basis.counts, is_date)
    if len(edges) < n_bands:
        return edges
    shares = np.cumsum(basis.counts)[np.searchsorted(basis.values, edges, "right") - 1]
    wanted = np.arange(1, n_bands) / n_bands * basis.counts.sum()
    return np.unique(edges[np.abs(shares[:, None] - wanted).argmin(axis=0)])


def filled(
    fitted: Fitted, written: Network, unedited: Network, ties: Ties, training: Training
) -> Trained:
    """A card's blanks become whole points, and a blank base then makes up for their rounding."""
    trained = refilled(written, unedited, ties, training)
    if fitted.scale is None:
        return trained
    assert isinstance(trained.network, Network)
    (root,), effects = written.nodes, []
    for was, effect in zip(root.effects, trained.network.nodes[0].effects, strict=True):
        whole = as_scores(fitted, as_values(fitted, effect.values))
        effects.append(replace(effect, values=np.where(np.isnan(was.values), whole, was.values)))
    card = replace(written, nodes=(replace(root, effects=tuple(effects)),))
    if np.isnan(root.bias).any():
        rebalanced = refilled(card, unedited, ties, training).network
        assert isinstance(rebalanced, Network)
        base = as_values(fitted, rebalanced.nodes[0].bias, is_base=True)
        card = replace(card, nodes=(replace(card.nodes[0], bias=as_scores(fitted, base, True)),))
    return replace(trained, network=card)
