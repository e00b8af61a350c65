"""The report's sections on what drives the model, its effects, and its columns' profiles."""

from typing import Any

import numpy as np

from upstartnet.explain.captions import caption
from upstartnet.explain.curves import MOST_LINES, Curve, profile_curve
from upstartnet.explain.effects import calendar_note
from upstartnet.explain.panels import panel_of, shared_limits
from upstartnet.explain.profiles import Profiler, leading_columns, tie_note
from upstartnet.explain.units import base_texts, score_name
from upstartnet.explain.wording import counted, percent, printable
from upstartnet.fitted import Fitted, Profile
from upstartnet.model.network import Network
from upstartnet.plot.drawing import draw_alone
from upstartnet.plot.panels import draw_panel
from upstartnet.plot.style import name_classes
from upstartnet.report.charts import inline, new_chart
from upstartnet.report.scored import Scored

_MOST_COLUMNS, _MOST_PROFILES = 24, 12
_MOST_EFFECTS = 40
_MOST_BARS = 24


def drivers(scored: Scored) -> dict[str, Any]:
    fitted = scored.fitted
    shares = [(fitted.schema.names[c], fitted.importances[c]) for c in leading_columns(fitted)]
    lines = [
        {"effect": printable(effect.name, 160), "kind": effect.kind, "node": effect.where or None}
        | {"importance": effect.importance}
        for effect in scored.effects[:_MOST_EFFECTS]
    ]
    return {"importances": shares[:_MOST_COLUMNS], "n_weighed": len(shares), "effects": lines}


def effects(scored: Scored) -> dict[str, Any] | None:
    """Of the network that is drawn, if it is one of effects."""
    fitted, network = scored.fitted, scored.branches.network
    if not isinstance(network, Network) or not network.n_effects:
        return None
    listed = [effect for effect in scored.effects if effect.network == scored.network]
    panels, pictures = [panel_of(effect) for effect in listed[:_MOST_EFFECTS]], []
    limits = shared_limits(panels)
    for effect, panel in zip(listed, panels, strict=False):
        ax, sentence = new_chart(3.5), caption(fitted, panel)
        name_classes(ax, fitted, draw_panel(ax, fitted, panel.leading(), limits), above=True)
        facts = ", ".join(filter(None, [percent(effect.importance), effect.kind, effect.where]))
        chart = inline(ax, f"{printable(effect.name, 60)}: {sentence}")
        pictures.append((effect.name, facts, chart, sentence, ""))
    return {
        "pictures": pictures,
        "n_effects": len(listed),
        "bases": base_texts(fitted, 0, network.nodes[0].bias),
        "score_name": score_name(fitted),
        "calendar": calendar_note(listed),
        "has_maps": not all(isinstance(panel, Curve) for panel in panels),
        "has_bands": any(isinstance(p, Curve) and p.lower is not None for p in panels),
        "has_means": any(isinstance(p, Curve) and p.actual is not None for p in panels),
    }


def columns(scored: Scored) -> dict[str, Any]:
    fitted, weighed = scored.fitted, leading_columns(scored.fitted)
    shown, profiles = weighed[:_MOST_PROFILES], fitted.profiles
    if not (are_stored := all(index in profiles for index in shown)):
        profiler = Profiler(fitted, scored.matrix, np.ones(len(scored.matrix)))
        profiles = profiler.profiles(shown, 20, 100)
    pictures = [_profile_picture(fitted, index, profiles[index], are_stored) for index in shown]
    return {"pictures": pictures, "are_stored": are_stored, "n_weighed": len(weighed)}


def _profile_picture(fitted: Fitted, index: int, profile: Profile, is_stored: bool) -> tuple:
    """Its title, facts, chart, caption and warning."""
    whole = profile_curve(fitted, index, profile, is_stored)
    n_lines = min(len(whole.labels), MOST_LINES)
    curve = whole.leading(min(_MOST_BARS // n_lines, 14))
    n_bars = len(curve.names) * (1 + 0.4 * (n_lines - 1))
    ax = new_chart(2.9 if len(curve.places) else 0.7 + 0.27 * n_bars + 0.2 * (n_lines > 1))
    draw_alone(ax, fitted, curve, "", above=True)
    sentence = caption(fitted, whole)
    if whole.n_hidden:
        sentence += f" That is of {len(whole.names)} levels, without the rarest {whole.n_hidden:,}."
    if curve.n_hidden:
        sentence += f" The chart leaves out {counted(curve.n_hidden, 'level')}."
    chart = inline(ax, f"{printable(curve.column.name, 48)}: {sentence}")
    return curve.column.name, "", chart, sentence, tie_note(fitted, index, profile)
