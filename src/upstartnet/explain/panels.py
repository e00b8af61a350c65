"""What is shown of one effect: its table in the user's units, and the training rows behind it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from upstartnet.explain.bands import evenly
from upstartnet.explain.curves import Curve, cell_name, on_scale, shown_name
from upstartnet.explain.effects import Listed
from upstartnet.explain.importance import typical_inputs
from upstartnet.explain.names import named_values, unit_of
from upstartnet.explain.points import ANY_OTHER, MISSING, Points, had_gaps, points_of
from upstartnet.explain.units import ScoreUnit, in_units, is_reversed, score_unit, told_labels
from upstartnet.explain.wording import printable
from upstartnet.fitted import Fitted
from upstartnet.model.effect import Effect
from upstartnet.model.layers import Layer, LayerNetwork, input_values
from upstartnet.model.network import Network
from upstartnet.model.routers import ABOVE
from upstartnet.model.tree import Tree
from upstartnet.table.schema import Column

_ERRORS_IN_BAND = 2
_RARE = 0.01  # Of an effect's rows.
ON_TOP = "on top of its columns' own effects"


@dataclass(frozen=True)
class Grid:
    """What a pair adds, on top of its columns' own effects."""

    columns: list[Column]
    unit: ScoreUnit
    labels: np.ndarray  # The class of each layer of `values`.
    names: list[list[str]]  # Of the points along each side.
    values: np.ndarray  # (classes, first side, second side).
    rows: np.ndarray  # Nearest to each cell; NaN if unknown.
    main_line: int  # The class that it moves most.

    @property
    def heights(self) -> np.ndarray:
        return on_scale(self.unit, self.values)

    @property
    def extremes(self) -> np.ndarray:
        """The highest cell that has rows, and the lowest."""
        seen = np.ma.masked_where((self.rows == 0) & self.rows.any(), self.values[self.main_line])
        return np.transpose(np.unravel_index([seen.argmax(), seen.argmin()], seen.shape))

    def leading(self, most: int = 12) -> "Grid":
        """With about `most` points a side: those with rows, evenly, and those of the extremes."""
        kept = []
        for side, column in enumerate(self.columns):
            rows = np.nan_to_num(self.rows, nan=1).sum(axis=1 - side)
            points = np.flatnonzero(rows) if rows.any() else np.arange(len(rows))
            if column.kind == "category":
                points = points[np.argsort(-rows[points], kind="stable")[:most]]
            else:
                points = np.append(evenly(points[1:-1], most - 2), points[[0, -1]])
            kept.append(np.union1d(points, self.extremes[:, side]))
        names = [[self.names[side][point] for point in kept[side]] for side in (0, 1)]
        cells = np.ix_(*kept)
        return replace(
            self, names=names, values=self.values[:, cells[0], cells[1]], rows=self.rows[cells]
        )


def panel_of(effect: Listed, whole: bool = False) -> Curve | Grid:
    """Unless it is `whole`, it leaves out the gap and the other levels if training had none."""
    fitted, subject = effect.fitted, effect.subject
    network = fitted.networks[effect.network]
    if isinstance(subject, Effect):
        return (_curve if len(subject.axes) == 1 else _grid)(fitted, subject, whole)
    if isinstance(network, LayerNetwork):
        return _layer_curve(fitted, network.layers[effect.node], effect.columns[0])
    return _branch_curve(effect, network)


def shared_limits(panels: list[Curve | Grid]) -> tuple[float, float]:
    """They span the points that are not rare, so that a wild one does not flatten every panel."""
    curves = [panel for panel in panels if isinstance(panel, Curve) and panel.unit != "chance"]
    common = [curve.heights[:, curve.rows >= _RARE * curve.rows.sum()] for curve in curves]
    values = np.concatenate([[0.0], *common], axis=None)
    return values.min(), values.max()


def _points(fitted: Fitted, effect: Effect, side: int, whole: bool) -> Points:
    points = points_of(effect, side, fitted.schema)
    unseen = [] if had_gaps(effect, side, fitted.schema) else [MISSING]
    if effect.tally and not effect.tally.rows.take(0, side).any():
        unseen.append(ANY_OTHER)
    kept = [place for place, name in enumerate(points.names) if whole or name not in unseen]
    names = [shown_name(points.column, name) for name in points.names]
    axis = effect.axes[side]
    if whole and not named_values(axis.quantity, fitted.schema):
        for place in np.flatnonzero(np.isin(points.cells, axis.codes)):
            names[place] = f"exactly {names[place]}"
    if ANY_OTHER in names and not whole:
        rest = [level for code, level in enumerate(points.column.levels) if code not in axis.codes]
        is_lone = len(rest) == 1 and not points.column.pooled
        names[names.index(ANY_OTHER)] = printable(rest[0]) if is_lone else "(others)"
    if len(effect.axes) == 2 and points.n_places > 2 and not axis.runs_on:
        # The ends of the range are no cells of a map: the knots next to them stand for those.
        for end, step, sign in ((0, 1, "≤"), (points.n_places - 1, -1, "≥")):
            if not points.members[end]:
                kept.remove(end)
                if not names[end + step].startswith("over"):
                    names[end + step] = f"{sign} {names[end + step]}"
    members = [points.members[place] for place in kept]
    return replace(
        points, cells=points.cells[kept], names=[names[p] for p in kept], members=members
    )


def _curve(fitted: Fitted, effect: Effect, whole: bool) -> Curve:
    points, (axis,), tally = _points(fitted, effect, 0, whole), effect.axes, effect.tally
    scores = effect.at(points.cells).T
    more: dict[str, Any] = {"is_apart": np.isin(points.cells, axis.codes)}
    if effect.standard_errors is not None:
        errors = effect.standard_errors[axis.nearest(points.cells)].T  # NaN if set by hand.
        ends = [in_units(fitted, scores + side * _ERRORS_IN_BAND * errors) for side in (-1, 1)]
        more |= {"lower": np.minimum(*ends), "upper": np.maximum(*ends)}
    if tally and tally.weights is not None and tally.actual is not None:
        more["weights"] = points.totals(tally.weights)
        for name, totals in (("actual", tally.actual), ("expected", tally.expected)):
            sums = np.full(scores.shape, np.nan) if totals is None else points.totals(totals).T
            means = sums / np.where(more["weights"] > 0, more["weights"], np.nan)
            more[name] = 1 - means if is_reversed(fitted) else means
    return Curve(
        points.column,
        score_unit(fitted),
        told_labels(fitted),
        points.cells[: points.n_places] / unit_of(axis.quantity, fitted.schema),
        points.names,
        in_units(fitted, scores),
        points.totals(tally.rows) if tally else np.zeros(len(points.names)),
        n_bands=points.n_bands,
        **more,
    )


def _grid(fitted: Fitted, effect: Effect, whole: bool) -> Grid:
    first, second = (_points(fitted, effect, side, whole) for side in (0, 1))
    across, down = np.meshgrid(first.cells, second.cells, indexing="ij")
    scores = effect.at(across.ravel(), down.ravel()).T.reshape(-1, *across.shape)
    rows = np.full(across.shape, np.nan)
    if effect.tally:
        rows = second.totals(first.totals(effect.tally.rows), 1)
    columns, names = [first.column, second.column], [first.names, second.names]
    values, main_line = in_units(fitted, scores), int(np.ptp(scores, axis=(1, 2)).argmax())
    return Grid(columns, score_unit(fitted), told_labels(fitted), names, values, rows, main_line)


def _branch_curve(effect: Listed, network: Network | Tree) -> Curve:
    """A test's two branches: each one's chances in a tree, or else its consultant's base."""
    fitted, branches = effect.fitted, network.wiring.branches_of(effect.node)
    labels, rows = told_labels(fitted), network.wiring.rows[branches]
    column, names = Column(effect.name, "category", holds="booleans"), ["no", "yes"]
    if isinstance(network, Tree):
        chances = network.values[branches].T[labels]
        return Curve(column, "chance", labels, np.zeros(0), names, chances, rows)
    below = network.wiring.consultants[branches]
    scores = np.array([network.nodes[node].bias * (node >= 0) for node in below]).T
    values = in_units(fitted, scores)
    return Curve(column, score_unit(fitted), labels, np.zeros(0), names, values, rows)


def _layer_curve(fitted: Fitted, layer: Layer, index: int) -> Curve:
    """What a column adds to each neuron's lead over their mean, or over the other of two."""
    column, chosen = fitted.schema.columns[index], layer.inputs["column"] == index
    inputs = layer.inputs[chosen]
    cells = np.flatnonzero(column.shares) * 1.0
    if column.kind != "category":
        steps = inputs["value"][inputs["kind"] == ABOVE]
        bends = [*inputs["low"], *inputs["high"], *steps, *np.nextafter(steps, np.inf)]
        cells = np.unique(np.clip([column.low, column.high, *bends], column.low, column.high))
    places = np.zeros(0) if column.kind == "category" else cells
    cells = np.append(cells, [np.nan] * (column.gaps > 0))
    matrix = np.broadcast_to(cells[:, None], (len(cells), index + 1))
    values = input_values(matrix, np.arange(len(cells)), inputs)
    scores = layer.weights[:, chosen] @ (
        values - typical_inputs(layer, fitted.schema)[chosen, None]
    )
    labels, leads = layer.labels, scores - scores.mean(axis=0)
    if len(labels) == len(fitted.classes) == 2:
        labels, leads = told_labels(fitted), 2 * leads[[fitted.positive]]
    names = [cell_name(column, cell) for cell in cells]
    return Curve(column, "score", labels, places, names, leads, np.zeros(len(cells)))
