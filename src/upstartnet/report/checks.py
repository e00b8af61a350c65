"""The report's sections for a reviewer: cut-offs, groups and drift."""

from typing import Any

import numpy as np

from upstartnet.explain.diagram import class_colour
from upstartnet.report.charts import inline, share_chart
from upstartnet.report.scored import Scored
from upstartnet.scores import drift as stability
from upstartnet.scores.groups import FEWEST_OF_A_CLASS, FEWEST_ROWS, by_group

_CURVE_POINTS = 300


def cutoffs(scored: Scored) -> dict[str, Any] | None:
    if (sweep := scored.tested.sweep()) is None:
        return None
    # Points at even steps along the ROC curve, so that a rare class is drawn as finely.
    kept = np.searchsorted(sweep.recall + sweep.alarms, np.linspace(0, 2, _CURVE_POINTS))
    kept, charts = np.unique(kept.clip(max=len(sweep.recall) - 1)), []
    for across, up, by_chance, names in (
        (sweep.flagged, sweep.recall, (0, 1), ("rows flagged", "recall")),
        (sweep.recall, sweep.precision, (sweep.rate, sweep.rate), ("recall", "precision")),
        (sweep.alarms, sweep.recall, (0, 1), ("other rows flagged", "recall")),
    ):
        ax = share_chart(*names, by_chance, 3.0)
        ax.plot(across[kept], up[kept], color=class_colour(0), lw=2.2)
        charts.append(inline(ax, f"A curve of {names[1]} against {names[0]}."))
    return {"table": scored.tested.cutoffs(scored.costs), "rate": sweep.rate, "charts": charts}


def groups(scored: Scored) -> dict[str, Any] | None:
    if scored.by is None:
        return None
    return {
        "groups": by_group(scored.tested, scored.by),
        "fewest": (FEWEST_ROWS, FEWEST_OF_A_CLASS),
    }


def drift(scored: Scored) -> dict[str, Any] | None:
    if scored.is_training_table:
        return None
    fitted = scored.fitted
    return {
        "columns": stability.drift(fitted, scored.matrix),
        "marks": (stability.SHIFTED, stability.DRIFTED),
        "importances": {c.name: fitted.importances[i] for i, c in enumerate(fitted.schema.columns)},
    }
