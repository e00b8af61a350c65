"""Effects and profiles as tables of text, for the terminal and the report alike."""

import calendar
from collections.abc import Iterator, Sequence

import numpy as np
from rich.cells import cell_len

from upstartnet.explain.captions import caption
from upstartnet.explain.curves import Curve, cell_name, profile_curve, stretches, value_text
from upstartnet.explain.effects import calendar_note, list_effects
from upstartnet.explain.panels import ON_TOP, Grid, panel_of, shared_limits
from upstartnet.explain.profiles import leading_columns
from upstartnet.explain.units import base_texts, score_name
from upstartnet.explain.wording import amount, counted, percent, printable, quantity
from upstartnet.fitted import Fitted
from upstartnet.model.network import Network

Cells = tuple[list[str], list[list[str]], str]  # Headings, lines, and each column's "<" or ">".
_BAR_WIDTH, _MOST_LEVELS, _MOST_PROFILES = 8, 24, 12
_INDENT = " " * 7
_HEADINGS = {"factor": "factor", "score": "adds"}


def curve_cells(fitted: Fitted, curve: Curve) -> Cells:
    """A line for each point. Errors and means are those of the class that moves most."""
    main, has_classes = curve.main_line, len(fitted.classes) > 2
    columns = [(printable(curve.column.name, 32), [printable(name, 60) for name in curve.names])]
    for label, values in zip(curve.labels, curve.values, strict=True):
        heading = _HEADINGS.get(curve.unit, curve.unit)
        heading = printable(fitted.classes[label], 16) if has_classes else heading
        columns.append((heading, list(map(curve.text, values))))
    whose = f" {printable(fitted.classes[curve.labels[main]], 16)}" if has_classes else ""
    if curve.lower is not None and curve.upper is not None:
        ends = zip(curve.lower[main], curve.upper[main], strict=True)
        bands = ["" if np.isnan(e).any() else " to ".join(map(curve.text, e)) for e in ends]
        columns.append((f"error band{whose}", bands))
    if curve.rows.any():
        columns += _stretch_column(curve)
        columns.append(("rows", [amount(rows) if rows else "" for rows in curve.rows]))
    if curve.weights is not None and not np.allclose(curve.weights, curve.rows):
        heading = "weight" if fitted.exposure is None else "exposure"
        columns.append((heading, [amount(w) if w else "" for w in curve.weights]))
    for name, means in (("actual", curve.actual), ("expected", curve.expected)):
        if means is not None and not np.isnan(means[main]).all():
            columns.append((name + whose, [_mean_text(fitted, mean) for mean in means[main]]))
    headings, cells = zip(*columns, strict=True)
    return list(headings), list(map(list, zip(*cells, strict=True))), "<" + ">" * len(cells[1:])


def grid_cells(grid: Grid, line: int, blanks: bool = True) -> Cells:
    """The first column runs down, and the second across. With `blanks` where there are no rows."""
    corner = " \\ ".join(printable(column.name, 24) for column in grid.columns)
    lines = [
        [printable(name, 32)]
        + [
            "" if blanks and n_rows == 0 else value_text(grid.unit, value, grid.values[line])
            for value, n_rows in zip(values, rows, strict=True)
        ]
        for name, values, rows in zip(grid.names[0], grid.values[line], grid.rows, strict=True)
    ]
    headings = [corner, *(printable(name, 20) for name in grid.names[1])]
    return headings, lines, "<" + ">" * len(grid.names[1])


def _stretch_column(curve: Curve) -> list[tuple[str, list[str]]]:
    """Which rows a line of the table counts: not only those that have just its value."""
    points, edges = stretches(curve, curve.places)
    if len(points) < 2:
        return []
    ends = [cell_name(curve.column, edge) for edge in edges[1:-1]]
    for names in (calendar.day_abbr, calendar.month_abbr):
        if curve.names[0] in names:
            ends = [names[int(edge)] for edge in edges[1:-1]]
    texts = np.full(len(curve.names), "", object)
    texts[points] = [*(f"up to {end}" for end in ends), f"over {ends[-1]}"]
    return [("counting", texts.tolist())]


def _mean_text(fitted: Fitted, mean: float) -> str:
    return "" if np.isnan(mean) else quantity(mean) if fitted.is_regression else percent(mean, 1)


def effect_lines(fitted: Fitted, network: int | None, count: int, whole: bool) -> Iterator[str]:
    """A panel for each leading effect of one network, or of all; a line for each test or rule."""
    effects = [effect for effect in list_effects(fitted) if network in (None, effect.network)]
    if not effects or not count:
        return
    shown, rest = effects[:count], effects[count:]
    panels = [None if e.kind in ("test", "rule") else panel_of(e, whole) for e in shown]
    reach = np.abs(shared_limits(list(filter(None, panels)))).max()
    yield from ("", f"Effects, by importance{_guide(fitted) if any(panels) else ''}:")
    for effect, panel in zip(shown, panels, strict=True):
        facts = ", ".join(filter(None, [effect.kind, effect.where]))
        yield from [""] * bool(panel)
        yield f"{percent(effect.importance):>5}  {printable(effect.name, 120)}  ({facts})"
        if isinstance(panel, Grid):
            yield from _grid_lines(fitted, panel, whole)
        elif panel:
            yield from _curve_lines(fitted, panel, whole, reach)
    if rest:
        share = percent(sum(effect.importance for effect in rest))
        yield from ("", f"{share:>5}  {counted(len(rest), 'more effect')}")
    if note := calendar_note(shown):
        yield from ("", note)


def _guide(fitted: Fitted) -> str:
    root, verb = fitted.networks[0], "multiplies" if fitted.has_log_link else "adds to"
    told = f". Each {verb} {score_name(fitted)}"
    if len(fitted.networks) == 1 and isinstance(root, Network) and root.n_outputs == 1:
        told += f", from a base of {base_texts(fitted, 0, root.nodes[0].bias)[0]}"
    return told


def _grid_lines(fitted: Fitted, grid: Grid, whole: bool) -> list[str]:
    shown = grid if whole else grid.leading()
    headings, lines, sides = grid_cells(shown, grid.main_line, blanks=not whole)
    whose = f", for {score_name(fitted, grid.labels[grid.main_line])}" * (len(grid.labels) > 1)
    note = f"This comes {ON_TOP}{whose}."
    if any("" in line for line in lines):
        note += " Cells without rows are blank."
    if shown.rows.size < grid.rows.size:
        note += f" These are {shown.rows.size:,} of its {grid.rows.size:,} cells."
    return [*aligned([headings, *lines], sides, _INDENT), _INDENT + note]


def _curve_lines(fitted: Fitted, curve: Curve, whole: bool, reach: float) -> list[str]:
    """Bars are on the scale of `reach`, which all effects share, unless one needs more."""
    curve = curve.ranked() if whole else curve.leading(_MOST_LEVELS)
    headings, lines, sides = curve_cells(fitted, curve)
    heights = curve.heights[curve.main_line]
    lengths = np.rint(_BAR_WIDTH * heights / (np.abs(heights).max(initial=reach) or 1)).astype(int)
    for cells, length in zip(lines, lengths, strict=True):
        cells.insert(1, f"{'█' * -length:>{-lengths.min(initial=0)}}│{'█' * length}")
    rest = [f"{_INDENT}and {counted(curve.n_hidden, 'more level')}"] * bool(curve.n_hidden)
    return aligned([["", "", *headings[1:]], *lines], "<" + sides, _INDENT) + rest


def profile_lines(fitted: Fitted, count: int, whole: bool) -> Iterator[str]:
    """A sentence for each leading column's profile and, if `whole`, its table."""
    columns = [index for index in leading_columns(fitted) if index in fitted.profiles]
    if shown := columns[: min(count, _MOST_PROFILES)]:
        yield from ("", "On average over the training rows, with one column set to each value:")
    for index in shown:
        profile = fitted.profiles[index]
        curve = profile_curve(fitted, index, profile)
        name = printable(curve.column.name, 48)
        if profile.tied_to >= 0:
            name += f" (closely tied to {printable(fitted.schema.names[profile.tied_to], 48)})"
        yield f"   {name}: {caption(fitted, curve)}"
        yield from _curve_lines(fitted, curve, whole, 0) if whole else ()


def aligned(rows: Sequence[Sequence[str]], sides: str, indent: str = "") -> list[str]:
    """Columns of text, each at its side, "<" or ">". An empty column takes no room."""
    widths, lines = [max(map(cell_len, texts)) for texts in zip(*rows, strict=True)], []
    for row in rows:
        rooms = [
            width - cell_len(text) + len(text) for text, width in zip(row, widths, strict=True)
        ]
        cells = (
            f"{t:{side}{room}}" for t, side, room in zip(row, sides, rooms, strict=True) if room
        )
        lines.append(indent + "  ".join(cells).rstrip())
    return lines
