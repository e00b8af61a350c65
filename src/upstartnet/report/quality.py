"""The report's sections on how good the model is: overall, by cut-off, by group and over time."""

from typing import Any

import numpy as np

from upstartnet.explain.bands import sampled
from upstartnet.explain.diagram import FAINT, class_colour
from upstartnet.plot.style import finish
from upstartnet.report.charts import inline, new_chart, share_chart
from upstartnet.report.scored import Scored
from upstartnet.scores import drift as stability
from upstartnet.scores.cutoffs import Sweep
from upstartnet.scores.groups import by_group, size_note, worst_first
from upstartnet.scores.tested import Tested

_BINS, _MOST_POINTS, _CURVE_POINTS = 10, 1000, 1000


def quality(scored: Scored) -> dict[str, Any]:
    return (_calibration if scored.tested.classes else _against_actual)(scored.tested)


def calibration_points(tested: Tested) -> np.ndarray:
    """Mean probability, share true, weight and effective rows in each bin of probability.

    That is of the positive class, or else the likeliest.
    """
    tested = tested[tested.weights > 0]
    said = tested.answers.argmax(axis=1) if tested.positive is None else tested.positive
    stated, true = tested.answers[np.arange(len(tested.rows)), said], tested.actual == said
    bins = np.unique(np.minimum(stated * _BINS, _BINS - 1).astype(int), return_inverse=True)[1]
    amounts = stated, true, 1.0, tested.weights
    stated, true, weight, squares = (np.bincount(bins, tested.weights * a) for a in amounts)
    return np.array([stated / weight, true / weight, weight, weight**2 / squares])


def _calibration(tested: Tested) -> dict[str, Any]:
    stated, true, weights, rows = calibration_points(tested)
    ax = share_chart("chance that the model stated", "how often it came true", (0, 1))
    ax.plot(stated, true, color=class_colour(0), lw=1.2, alpha=0.5)
    sizes = 14 + 110 * weights / weights.max()
    ax.scatter(stated, true, sizes, class_colour(0), ec="white", zorder=3)
    gap = np.average(np.abs(stated - true), weights=weights)
    # The mean size of a normal draw is 0.8 of its standard deviation.
    by_chance = np.average(0.8 * np.sqrt(stated * (1 - stated) / rows), weights=weights)
    chart = inline(ax, f"Stated and observed chances differ by {100 * gap:.1f} points on average.")
    return {"chart": chart, "gap": gap, "by_chance": by_chance}


def _against_actual(tested: Tested) -> dict[str, Any]:
    some, ax = tested[sampled(tested.weights, _MOST_POINTS)[0]], new_chart()
    ax.scatter(some.answers, some.actual, 9, class_colour(0), alpha=0.45, lw=0)
    ends = some.answers.min(), some.answers.max()
    ax.plot(ends, ends, color=FAINT, lw=1, ls="--")
    finish(ax, "", "predicted", "actual")
    return {"chart": inline(ax, f"Predicted against actual values, for {len(some.rows):,} rows.")}


def cutoffs(scored: Scored) -> dict[str, Any] | None:
    if (sweep := Sweep.of(scored.tested)) is None:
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
    values = {"rate": sweep.rate, "charts": charts, "slider": _slider(scored, sweep, kept)}
    return sweep.cutoffs(scored.costs) | values


def _slider(scored: Scored, sweep: Sweep, places: np.ndarray) -> dict[str, Any]:
    """Its stops, from the fewest flags: a threshold, and the right and the wrong flags."""
    miss, alarm = scored.costs or (1, 1)
    total = float(scored.tested.weights.sum())
    sought, others = total * sweep.rate, total * (1 - sweep.rate)
    hits, alarms = sought * sweep.recall, others * sweep.alarms
    cheapest = int((miss * (sought - hits) + alarm * alarms).argmin())
    usual = np.count_nonzero(sweep.least > 0.5) - 1
    order = np.union1d(places, [0, cheapest, usual, len(hits) - 1]).tolist()
    stops = [[sweep.threshold_for(p), round(hits[p], 6), round(alarms[p], 6)] for p in order]
    if sweep.least[min(usual + 1, len(hits) - 1)] != 0.5:
        stops[order.index(usual)][0] = 0.5
    return {
        "stops": stops,
        "totals": [round(sought, 6), round(others, 6)],
        "positive": scored.fitted.positive,
        "cheapest": order.index(cheapest),
        "start": order.index(cheapest if scored.costs else usual),
    }


def groups(scored: Scored) -> dict[str, Any] | None:
    if scored.by is None:
        return None
    lines = worst_first(by_group(scored.tested, scored.by))
    return {"groups": lines, "note": size_note(lines)}


def drift(scored: Scored) -> dict[str, Any] | None:
    if scored.is_training_table:
        return None
    told = stability.drift(scored.fitted, scored.matrix) or {"columns": []}
    return told | {"marks": (stability.SHIFTED, stability.DRIFTED)}
