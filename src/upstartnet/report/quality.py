"""The report's first section: how good the model is."""

from typing import Any

import numpy as np
from markupsafe import Markup

from upstartnet.explain.bands import sample_rows
from upstartnet.explain.diagram import FAINT, class_colour
from upstartnet.plot.style import finish
from upstartnet.report.charts import inline, new_chart, share_chart
from upstartnet.report.scored import Scored
from upstartnet.scores.errors import errors_of

_BINS = 10
_MOST_POINTS = 1000


def quality(scored: Scored) -> dict[str, Any]:
    if not scored.fitted.is_regression:
        return {"scores": scored.scores, "chart": _calibration(scored)}
    errors = errors_of(scored.actual, scored.answers[:, 0], scored.fitted.loss)
    return {"errors": errors, "chart": _against_actual(scored)}


def calibration_points(probabilities: np.ndarray, actual: np.ndarray, positive: int) -> np.ndarray:
    """Mean probability, share true and rows by bin: of the `positive` class, or the likeliest."""
    if probabilities.shape[1] == 2:
        stated, true = probabilities[:, positive], actual == positive
    else:
        stated, true = probabilities.max(axis=1), probabilities.argmax(axis=1) == actual
    bins = np.minimum(stated * _BINS, _BINS - 1).astype(np.int64)
    rows = np.bincount(bins)
    used = rows > 0
    means = [np.bincount(bins, values)[used] / rows[used] for values in (stated, true)]
    return np.array([*means, rows[used]])


def _calibration(scored: Scored) -> Markup:
    stated, true, rows = calibration_points(scored.answers, scored.actual, scored.fitted.positive)
    ax = share_chart("chance that the model stated", "how often it came true", (0, 1))
    ax.plot(stated, true, color=class_colour(0), lw=1.2, alpha=0.5)
    ax.scatter(stated, true, 14 + 110 * rows / rows.max(), class_colour(0), ec="white", zorder=3)
    gap = np.average(np.abs(stated - true), weights=rows)
    return inline(ax, f"Stated and observed chances differ by {100 * gap:.1f} points on average.")


def _against_actual(scored: Scored) -> Markup:
    rows = sample_rows(np.ones(len(scored.actual)), _MOST_POINTS)
    predicted, ax = scored.answers[rows, 0], new_chart()
    ax.scatter(predicted, scored.actual[rows], 9, class_colour(0), alpha=0.45, lw=0)
    ends = predicted.min(), predicted.max()
    ax.plot(ends, ends, color=FAINT, lw=1, ls="--")
    finish(ax, "", "predicted", "actual")
    return inline(ax, f"Predicted against actual values, for {len(rows):,} rows.")
