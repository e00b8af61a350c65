"""The root's curves as lines of text, for a root with too many terms to read one by one."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from rich.cells import cell_len, set_cell_size

from upstartnet.explain.branches import Branches
from upstartnet.explain.curves import Curve, node_curve
from upstartnet.explain.wording import counted, position, printable

_BARS = "▁▂▃▄▅▆▇█"
_N_BARS = 16
_MOST_LEVELS = 3


def sketch_lines(branches: Branches, columns: list[int], count: int) -> Iterator[str]:
    """A line for each of the first `count` of `columns` that move the root's scores alone."""
    curves = (node_curve(branches, 0, index, 1, _MOST_LEVELS) for index in columns)
    rows = [
        (printable(curve.column.name, 28), f"for {branches.labels[curve.labels[0]]}", _shape(curve))
        for curve in islice((curve for curve in curves if not curve.is_flat), count)
    ]
    if not rows:
        return
    yield from ("", "What each column adds at node 0, all its terms together:")
    widths = [max(cell_len(row[place]) for row in rows) for place in (0, 1)]
    for name, label, shape in rows:
        yield f"   {set_cell_size(name, widths[0])}  {set_cell_size(label, widths[1])}  {shape}"


def _shape(curve: Curve) -> str:
    column, scores = curve.column, curve.scores[0]
    if column.kind == "category":
        levels = sorted(zip(scores, curve.level_names, strict=True), reverse=True)
        rest = f", and {counted(curve.n_hidden, 'more level')}" if curve.n_hidden else ""
        return ", ".join(f"{score:+z.2f} if {name}" for score, name in levels) + rest
    shares = np.linspace(0, 1, _N_BARS)
    heights = np.interp(column.low * (1 - shares) + column.high * shares, curve.places, scores)
    steps = np.interp(heights, (scores.min(), scores.max()), (0, len(_BARS) - 1))
    bars = "".join(_BARS[round(step)] for step in steps)
    low, high = (position(column, end, 3) for end in (column.low, column.high))
    gap = "" if curve.missing is None else f", {curve.missing[0]:+z.2f} if missing"
    return f"{low} {bars} {high}  between {scores.min():+z.2f} and {scores.max():+z.2f}{gap}"
