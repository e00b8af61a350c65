"""A scorecard as the lines that a person adds up."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from upstartnet.errors import InputError
from upstartnet.explain.names import level_name
from upstartnet.explain.wording import ALL_DIGITS, position
from upstartnet.fitted import Fitted
from upstartnet.model.scale import Scale
from upstartnet.network.tables import Axis
from upstartnet.table.schema import Column


def scale_of(fitted: Fitted) -> Scale:
    if fitted.scale is None:
        raise InputError('This model has no points. Fit one with the unit "scorecard".')
    return fitted.scale


def scorecard_frame(fitted: Fitted) -> pd.DataFrame:
    scale, layer = scale_of(fitted), fitted.networks[0].layer(0)
    if not fitted.tallies:
        raise InputError("This scorecard's file lacks the rows of its bands. Fit it again.")
    tallies = np.array(fitted.tallies)
    everyone = f"all rows (risk of {fitted.classes[scale.positive]})"
    lines = [("(base)", everyone, int(scale.points(layer.bias[None])[0]), *tallies[0])]
    first, without_base = 1, Scale(scale.positive, 0.0, scale.factor)
    for table in layer.tables:
        axis, points = table.axes[0], without_base.points(table.values.T)
        column = fitted.schema.columns[axis.quantity.column]
        lines += [
            (column.name, band, int(points[slots[0]]), *tallies[first:][slots].sum(axis=0))
            for band, slots in _bands(column, axis, points)
        ]
        first += axis.n_slots
    frame = pd.DataFrame(lines, columns=["column", "band", "points", "first", "second"])
    by_class = frame.pop("first"), frame.pop("second")
    rows = by_class[0] + by_class[1]
    is_whole = np.allclose(rows, rows.round(), rtol=1e-9, atol=0) and rows.max() < 2**53
    counted = rows.round().astype(np.int64) if is_whole else rows
    return frame.assign(rows=counted, rate=by_class[scale.positive] / rows)


def scorecard_lines(fitted: Fitted) -> list[dict]:
    return scorecard_frame(fitted).to_dict("records")


def points_for(scale: Scale, log_odds: float, label: int) -> int:
    """The points that add `log_odds` to those of the class `label`."""
    return round(log_odds * scale.factor * (-1 if label == scale.positive else 1))


def _bands(column: Column, axis: Axis, points: np.ndarray) -> Iterator[tuple[str, list[int]]]:
    """Each band's name and slots. Any cell whatever is in exactly one."""
    n_knots, outside = len(axis.knots), {axis.n_slots - 1: "missing"}
    if column.kind == "category":
        names = {slot: level_name(column, int(code)) for slot, code in enumerate(axis.exact, 1)}
        names[0] = "(any other level)"
        for value in np.unique(points[:-1]):
            slots = [slot for slot in names if points[slot] == value]
            yield ", ".join(names[slot] for slot in slots), slots
    else:
        edges = [_spelled(column, edge) for edge in axis.knots[1::2].tolist()]
        for band, (low, high) in enumerate(zip([None, *edges], [*edges, None], strict=True)):
            limits = [f"over {low}"] * bool(low) + [f"up to {high}"] * bool(high)
            slots = [slot for slot in (2 * band - 1, 2 * band) if 0 <= slot < n_knots]
            yield ", ".join(limits) or "any value", slots
        codes = enumerate(axis.exact.tolist(), n_knots)
        outside = {slot: f"code {_spelled(column, code)}" for slot, code in codes} | outside
    yield from ((name, [slot]) for slot, name in outside.items() if axis.shares[slot])
    if unseen := [slot for slot in outside if not axis.shares[slot]]:
        yield ", ".join(outside[slot] for slot in unseen), unseen


def _spelled(column: Column, value: float) -> str:
    """Exactly, since a person must put a row in the band that the model does."""
    if column.kind == "date":
        return position(column, value, ALL_DIGITS)
    return repr(value).removesuffix(".0")
