"""A model's effects, and how each column changes its answer, as lines of text."""

from collections.abc import Iterator, Sequence

import numpy as np
from rich.cells import cell_len

from upstartnet.explain.bands import between
from upstartnet.explain.curves import Curve, profile_curve
from upstartnet.explain.effects import OWN_CURVES, Listed, list_effects
from upstartnet.explain.profiles import by_importance
from upstartnet.explain.shapes import node_curve
from upstartnet.explain.wording import counted, percent, printable
from upstartnet.fitted import Fitted
from upstartnet.network.tables import HOUR, MONTH, WEEKDAY

_BARS = "▁▂▃▄▅▆▇█"
_N_BARS = 16
_MOST_LEVELS = 4
_MOST_CLASSES = 3


def effect_lines(fitted: Fitted, network: int | None, count: int) -> Iterator[str]:
    """The leading effects of one network, or of all."""
    effects = [each for each in list_effects(fitted) if network in (None, each.network)]
    if not effects or not count:
        return
    several = network is None and len(fitted.networks) > 1
    rows = [
        (
            percent(effect.importance).rjust(4),
            printable(effect.name, 60),
            effect.kind,
            f"node {effect.node}" + f" of network {effect.network}" * several,
        )
        for effect in effects[:count]
    ]
    yield from ("", "Effects, by importance:", *aligned(rows, "><<<", "   "))
    if rest := effects[count:]:
        share = percent(sum(effect.importance for effect in rest)).rjust(4)
        yield f"   {share}  {counted(len(rest), 'more effect')}"
    if note := calendar_note(effects[:count]):
        yield f"   {note}"


def calendar_note(effects: list[Listed]) -> str:
    if any(q.source in (HOUR, WEEKDAY, MONTH) for effect in effects for q in effect.quantities):
        return "Hours, weekdays and months are in UTC if the dates had a zone."
    return ""


def column_lines(fitted: Fitted, network: int, count: int, every_level: bool) -> Iterator[str]:
    """The profiles of the leading columns; without those, the root's own curves."""
    columns = [index for index in by_importance(fitted) if fitted.importances[index] > 0]
    if every_level:
        kinds = [column.kind for column in fitted.schema.columns]
        columns = [c for rank, c in enumerate(columns) if rank < count or kinds[c] == "category"]
    rows: list[Sequence[str]] = []
    for index in columns if every_level else columns[:count]:
        name, profile = printable(fitted.schema.columns[index].name, 48), fitted.profiles.get(index)
        curve = profile and profile_curve(fitted, index, profile)
        if curve:
            rows += _rows(fitted, name, curve, every_level)
        if not curve or (every_level and curve.n_hidden):
            own = node_curve(fitted, network, 0, index)
            if curve:  # Only the commonest levels have a profile.
                rest = [place for place, level in enumerate(own.names) if level not in curve.names]
                own = own.at(np.array(rest, np.int64), np.arange(len(own.labels)))
                rows.append(("", "", "The rarer levels, by what node 0 adds to the score:"))
            if curve or not own.is_flat:
                rows += _rows(fitted, "" if curve else name, own, every_level)
        if profile and profile.tied_to >= 0:
            other = printable(fitted.schema.columns[profile.tied_to].name, 48)
            rows.append(("", "", f"(tied to {other}: few real rows differ in one alone)"))
    if rows:
        answer = "prediction" if fitted.is_regression else "chance"
        heading = f"The mean {answer} over the training rows, with one column set to each value:"
        if not fitted.profiles:
            heading = f"What each column adds to the score at node 0. {OWN_CURVES}"
        yield from ("", heading, *aligned(rows, "<<<", "   "))


def _rows(fitted: Fitted, name: str, curve: Curve, every_level: bool) -> Iterator[Sequence[str]]:
    curve = curve.leading(_MOST_CLASSES, None)
    for line, label in enumerate(curve.labels):
        own = curve.at(np.arange(len(curve.shares)), np.array([line]))
        is_short = every_level or len(own.names) <= _MOST_LEVELS + 1
        own = own.leading(1, None if is_short else _MOST_LEVELS).ranked()
        values = own.values[0, len(own.places) :]
        told = [
            f"{curve.text(value)} if {level if every_level else printable(level, 28)}"
            for value, level in zip(values, own.names, strict=True)
        ]
        if len(own.places):
            told = [", ".join([_shape(own), *told])]
        elif not every_level:
            rest = [f"and {counted(own.n_hidden, 'more level')}"] * bool(own.n_hidden)
            told = [", ".join(told + rest)]
        whose = "" if fitted.is_regression else f"for {printable(fitted.classes[label], 24)}"
        for text in told:
            yield name, whose, text
            name = whose = ""


def _shape(curve: Curve) -> str:
    places, values = curve.places, curve.values[0, : len(curve.places)]
    first, last = curve.place_text(places[0]), curve.place_text(places[-1])
    if (low := curve.text(values.min())) == (high := curve.text(values.max())):
        return f"{low} from {first} to {last}"
    heights = np.interp(between(places[0], places[-1], _N_BARS), places, values)
    steps = np.interp(heights, (values.min(), values.max()), (0, len(_BARS) - 1))
    bars = "".join(_BARS[round(step)] for step in steps)
    return f"{first} {bars} {last}  between {low} and {high}"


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
