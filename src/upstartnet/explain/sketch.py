"""Effects and profiles as tables of text, for the terminal and the report alike."""

from collections.abc import Iterator, Sequence

import numpy as np
from rich.cells import cell_len

from upstartnet.explain.bands import between
from upstartnet.explain.curves import Curve, profile_curve, value_text
from upstartnet.explain.effects import Listed, calendar_note, list_effects
from upstartnet.explain.panels import Grid, panel_of
from upstartnet.explain.profiles import by_importance
from upstartnet.explain.units import score_name
from upstartnet.explain.wording import amount, counted, percent, printable, quantity
from upstartnet.fitted import Fitted

_MOST_NAMED = 13  # The months and a gap.
Cells = tuple[list[str], list[list[str]], str]  # Headings, lines, and each column's "<" or ">".
ON_TOP = "on top of its columns' own effects"
_SPARKS, _N_SPARKS, _BAR_WIDTH = "▁▂▃▄▅▆▇█", 16, 8
_MOST_POINTS, _MOST_SIDE, _MOST_LEVELS, _MOST_CLASSES, _MOST_PROFILES = 10, 7, 4, 3, 12
_HEADINGS = {"points": "points", "factor": "factor", "score": "adds", "chance": "chance"}


def curve_cells(fitted: Fitted, curve: Curve) -> Cells:
    """A line for each point. Errors and means are those of the class that moves most."""
    main, has_classes = curve.main_line, len(fitted.classes) > 2
    columns = [(printable(curve.column.name, 32), [printable(name, 60) for name in curve.names])]
    for label, values in zip(curve.labels, curve.values, strict=True):
        heading = printable(fitted.classes[label], 16) if has_classes else _HEADINGS[curve.unit]
        columns.append((heading, list(map(curve.text, values))))
    whose = f" {printable(fitted.classes[curve.labels[main]], 16)}" if has_classes else ""
    if curve.lower is not None and curve.upper is not None:
        ends = zip(curve.lower[main], curve.upper[main], strict=True)
        columns.append((f"error band{whose}", [" to ".join(map(curve.text, e)) for e in ends]))
    if curve.rows.any():
        columns.append(("rows", [amount(rows) if rows else "" for rows in curve.rows]))
    if curve.weights is not None and not np.allclose(curve.weights, curve.rows):
        columns.append((weight_name(fitted), [amount(w) if w else "" for w in curve.weights]))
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


def weight_name(fitted: Fitted) -> str:
    return "weight" if fitted.exposure is None else "exposure"


def _mean_text(fitted: Fitted, mean: float) -> str:
    return "" if np.isnan(mean) else quantity(mean) if fitted.is_regression else percent(mean, 1)


def effect_lines(fitted: Fitted, network: int | None, count: int, whole: bool) -> Iterator[str]:
    """A panel for each leading effect of one network, or of all; a line for each test or rule."""
    effects = [effect for effect in list_effects(fitted) if network in (None, effect.network)]
    if not effects or not count:
        return
    shown, rest = effects[:count], effects[count:]
    has_panel = [effect.kind not in ("test", "rule") for effect in shown]
    verb = "multiplies" if fitted.has_log_link else "adds to"
    yield ""
    guide = f". Each {verb} {score_name(fitted)}, and counts rows at its nearest point"
    yield f"Effects, by importance{guide * any(has_panel)}:"
    for effect, is_table in zip(shown, has_panel, strict=True):
        facts = ", ".join(filter(None, [effect.kind, effect.where]))
        yield from [""] * is_table
        yield f"{percent(effect.importance):>5}  {printable(effect.name, 120)}  ({facts})"
        if is_table:
            yield from (" " * 7 + line for line in _panel_lines(effect, whole))
    if rest:
        share = percent(sum(effect.importance for effect in rest))
        yield from ("", f"{share:>5}  {counted(len(rest), 'more effect')}")
    if note := calendar_note(shown):
        yield from ("", note)


def _panel_lines(effect: Listed, whole: bool) -> list[str]:
    fitted, panel = effect.fitted, panel_of(effect, whole)
    if isinstance(panel, Grid):
        grid, line = panel if whole else panel.leading(_MOST_SIDE), panel.main_line
        headings, lines, sides = grid_cells(grid, line, blanks=not whole)
        whose = f", for {score_name(fitted, grid.labels[line])}" * (len(grid.labels) > 1)
        note = f"This comes {ON_TOP}{whose}." + " Cells without rows are blank." * (not whole)
        return [*aligned([headings, *lines], sides), note]
    curve = panel if whole else panel.leading(_MOST_CLASSES, _MOST_NAMED).thinned(_MOST_POINTS)
    curve = curve.ranked()
    headings, lines, sides = curve_cells(fitted, curve)
    heights = curve.heights[curve.main_line]
    lengths = np.rint(_BAR_WIDTH * heights / (np.abs(heights).max() or 1)).astype(int)
    for cells, length in zip([headings, *lines], [None, *lengths], strict=True):
        bar = "" if length is None else f"{'█' * -length:>{-lengths.min(initial=0)}}│{'█' * length}"
        cells.insert(1, bar)
    headings[0] = ""
    noun = "more point" if len(curve.places) else "more level"
    rest = [f"and {counted(curve.n_hidden, noun)}"] * bool(curve.n_hidden)
    return aligned([headings, *lines], "<" + sides) + rest


def profile_lines(fitted: Fitted, count: int) -> Iterator[str]:
    """The profiles of the leading columns."""
    columns = [c for c in by_importance(fitted) if fitted.importances[c] and c in fitted.profiles]
    rows: list[Sequence[str]] = []
    for index in columns[: min(count, _MOST_PROFILES)]:
        name, profile = printable(fitted.schema.columns[index].name, 48), fitted.profiles[index]
        curve = profile_curve(fitted, index, profile).leading(_MOST_CLASSES, None)
        for line, label in enumerate(curve.labels):
            whose = "" if fitted.is_regression else f"for {printable(fitted.classes[label], 24)}"
            alone = curve.at(np.arange(len(curve.names)), np.array([line]))
            rows.append(("" if line else name, whose, _profile_text(alone)))
        if profile.tied_to >= 0:
            other = printable(fitted.schema.columns[profile.tied_to].name, 48)
            rows.append(("", "", f"(tied to {other}: few real rows differ in one alone)"))
    if rows:
        answer = "prediction" if fitted.is_regression else "chance"
        heading = f"The mean {answer} over the training rows, with one column set to each value:"
        yield from ("", heading, *aligned(rows, "<<<", "   "))


def _profile_text(curve: Curve) -> str:
    n_places = len(curve.places)
    is_short = len(curve.names) - n_places <= _MOST_LEVELS + 1
    curve = curve.leading(1, None if is_short else _MOST_LEVELS).ranked()
    named = zip(curve.values[0, n_places:], curve.names[n_places:], strict=True)
    told = [f"{curve.text(value)} if {printable(name, 28)}" for value, name in named]
    if not n_places:
        rest = [f"and {counted(curve.n_hidden, 'more level')}"] * bool(curve.n_hidden)
        return ", ".join(told + rest)
    places, values = curve.places, curve.values[0, :n_places]
    first, last = curve.names[0], curve.names[n_places - 1]
    if (low := curve.text(values.min())) == (high := curve.text(values.max())):
        return ", ".join([f"{low} from {first} to {last}", *told])
    heights = np.interp(between(places[0], places[-1], _N_SPARKS), places, values)
    steps = np.interp(heights, (values.min(), values.max()), (0, len(_SPARKS) - 1))
    sparks = "".join(_SPARKS[round(step)] for step in steps)
    return ", ".join([f"{first} {sparks} {last}  between {low} and {high}", *told])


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
