"""The report's sections on what drives the model, and how each column changes its answer."""

from typing import Any

from upstartnet.explain.curves import MISSING, Curve, profile_curve
from upstartnet.explain.effects import Listed
from upstartnet.explain.profiles import by_importance, given_profiles, tie_note
from upstartnet.explain.sketch import calendar_note
from upstartnet.explain.wording import counted, printable
from upstartnet.fitted import Fitted, Profile
from upstartnet.plot.drawing import MOST_LINES, draw_alone
from upstartnet.plot.panels import draw_effect, shapes_of
from upstartnet.plot.style import finish, name_classes
from upstartnet.report.charts import inline, new_chart
from upstartnet.report.scored import Scored

_MOST_COLUMNS = 24
_MOST_EFFECTS = 40
_MOST_PAIRS = 6
_MOST_BARS = 24
_SCORED_ROWS = 200_000  # For each column whose profile the model lacks.
_ONE_COLUMN = ("curve", "line", "levels", "test", "rule")


def drivers(scored: Scored) -> dict[str, Any]:
    fitted, several = scored.fitted, len(scored.fitted.networks) > 1
    shares = [(fitted.schema.columns[c].name, fitted.importances[c]) for c in _weighed(fitted)]
    effects = [
        {"effect": printable(each.name, 160), "kind": each.kind}
        | {"node": f"{each.node}" + f" of network {each.network}" * several}
        | {"importance": each.importance}
        for each in scored.effects[:_MOST_EFFECTS]
    ]
    return {"importances": shares[:_MOST_COLUMNS], "n_weighed": len(shares), "effects": effects}


def columns(scored: Scored) -> dict[str, Any]:
    fitted, shown = scored.fitted, _weighed(scored.fitted)[:_MOST_COLUMNS]
    profiles = fitted.profiles or given_profiles(fitted, scored.matrix, shown, _SCORED_ROWS)
    pairs = [each for each in scored.effects if each.kind not in _ONE_COLUMN][:_MOST_PAIRS]
    return {
        "pictures": [_profile_picture(fitted, index, profiles[index]) for index in shown],
        "pairs": _effect_pictures(fitted, pairs),
        "calendar": calendar_note(pairs),
    }


def _weighed(fitted: Fitted) -> list[int]:
    return [index for index in by_importance(fitted) if fitted.importances[index] > 0]


def _profile_picture(fitted: Fitted, index: int, profile: Profile) -> tuple:
    """Its title, chart, caption and warning."""
    curve = profile_curve(fitted, index, profile, bool(fitted.profiles))
    n_lines = min(len(curve.labels), MOST_LINES)
    curve = curve.leading(n_lines, min(_MOST_BARS // n_lines, 14)).ranked()
    n_bars = len(curve.names) * (1 + 0.4 * (n_lines - 1))
    ax = new_chart(2.9 if len(curve.places) else 0.7 + 0.27 * n_bars + 0.2 * (n_lines > 1))
    draw_alone(ax, fitted, curve, "", above=True)
    sentence = _sentence(fitted, curve.leading(1, None))
    if curve.n_hidden:
        sentence += f" The chart leaves out {counted(curve.n_hidden, 'other value')}."
    chart = inline(ax, f"{printable(curve.column.name, 48)}: {sentence}")
    return curve.column.name, chart, sentence, tie_note(fitted, index, profile)


def _sentence(fitted: Fitted, curve: Curve) -> str:
    """The two extremes of a lone line."""
    values = curve.values[0]
    points = [f"at {curve.place_text(place)}" for place in curve.places]
    points += ["when it is missing" if n == MISSING else f"for {n}" for n in curve.names]
    what = "prediction"
    if not fitted.is_regression:
        what = f"chance of “{printable(fitted.classes[curve.labels[0]], 32)}”"
    low, high = curve.text(values.min()), curve.text(values.max())
    if low == high:
        return f"By itself, it leaves the {what} at about {low}."
    lowest, highest = (printable(points[at], 48) for at in (values.argmin(), values.argmax()))
    return f"The {what} is highest {highest} ({high}) and lowest {lowest} ({low})."


def _effect_pictures(fitted: Fitted, effects: list[Listed]) -> list[tuple]:
    pictures, (shapes, limits) = [], shapes_of(fitted, effects, None)
    for effect, shape in zip(effects, shapes, strict=True):
        ax = new_chart(3.2)
        name_classes(ax, fitted, draw_effect(ax, fitted, effect, shape, limits), above=True)
        finish(ax, "", ax.get_xlabel(), ax.get_ylabel())
        title = effect.name + f" (node {effect.node})" * (effect.node > 0)
        pictures.append((title, inline(ax, f"What {printable(title)} adds to the score."), "", ""))
    return pictures
