"""A scorecard as the lines that a person adds up."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from upstartnet.errors import InputError
from upstartnet.explain.curves import mean_of
from upstartnet.explain.points import points_of
from upstartnet.explain.units import in_units
from upstartnet.fitted import Fitted
from upstartnet.model.effect import Effect
from upstartnet.model.network import Network
from upstartnet.model.scale import Scale


def scale_of(fitted: Fitted) -> Scale:
    if fitted.scale is None:
        raise InputError('This model has no points. Fit one with the unit "scorecard".')
    return fitted.scale


def scorecard_frame(fitted: Fitted) -> pd.DataFrame:
    scale, card = scale_of(fitted), fitted.networks[0]
    assert isinstance(card, Network)
    root, lines = card.nodes[0], []
    # Rows, their weight, and that of the second class: here from the two answers' branches.
    weight, errors = sum(root.branch_rows), root.branch_errors
    overall = np.array([weight, weight, root.branch_rows[1] + errors[0] - errors[1]])
    for effect in root.effects:
        bands = list(_bands(fitted, effect))
        lines += bands
        overall = np.sum([band[3:] for band in bands], axis=0)
    everyone = f"all rows (risk of {fitted.classes[scale.positive]})"
    lines.insert(0, ("(base)", everyone, int(scale.points(root.bias[None])[0]), *overall))
    frame = pd.DataFrame(lines, columns=["column", "band", "points", "rows", "weight", "second"])
    rates = mean_of(frame.pop("second").to_numpy(), frame.pop("weight").to_numpy())
    rows = frame["rows"].round().astype(np.int64)
    return frame.assign(rows=rows, rate=rates if scale.positive else 1 - rates)


def scorecard_lines(fitted: Fitted) -> list[dict]:
    return scorecard_frame(fitted).to_dict("records")


def _bands(fitted: Fitted, effect: Effect) -> Iterator[tuple]:
    """Each band's column, name, points and totals. Any cell whatever is in exactly one."""
    points, tally = points_of(effect, 0, fitted.schema), effect.tally
    worth = np.rint(in_units(fitted, effect.at(points.cells)[:, 0])).astype(np.int64)
    totals = np.full((len(worth), 3), [0, 0, np.nan])
    if tally and tally.weights is not None and tally.actual is not None:
        totals = points.totals(np.column_stack([tally.rows, tally.weights, tally.actual]))
    names, gap = [*points.names[:-1], "missing"], len(worth) - 1
    if points.column.kind == "category":
        groups = [np.flatnonzero(worth[:gap] == value) for value in np.unique(worth[:gap])]
        groups.append(np.array([gap]))
    else:
        apart = np.arange(points.n_bands + points.n_places or gap, gap + 1)
        for place in apart[:-1]:
            names[place] = f"code {names[place]}"
        unseen = apart[(totals[apart, 0] == 0) & (worth[apart] == worth[gap])]
        groups = [*np.setdiff1d(range(gap + 1), unseen)[:, None], unseen]
    for group in filter(len, groups):
        name = ", ".join(names[place] for place in group)
        yield points.column.name, name, int(worth[group[0]]), *totals[group].sum(axis=0)
