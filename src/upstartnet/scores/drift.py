"""How far new rows have moved from those of training: the population stability index."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import chdtri

from upstartnet.fitted import Fitted
from upstartnet.model.histogram import Histogram
from upstartnet.workers import pieces_of

SHIFTED, DRIFTED = 0.1, 0.25  # The marks that lenders use.
SCORE = -1  # Its key among a model's histograms.
_BY_CHANCE = 0.001  # How seldom sampling alone may pass for a change.
_LAYOUT_ROWS = 5000  # That the bins are cut on. All rows are counted.


def with_histograms(fitted: Fitted, matrix: np.ndarray) -> Fitted:
    """`fitted` with the counts of these rows, for each column and for the score."""
    some = matrix[:: -(-len(matrix) // _LAYOUT_ROWS)]
    histograms = {SCORE: Histogram.laid_out(_score(fitted, some), len(fitted.classes) > 2)}
    for index in fitted.schema.used:
        column = fitted.schema.columns[index]
        if column.kind != "category" or column.levels:  # One that is not read keeps no levels.
            histograms[index] = Histogram.laid_out(some[:, index], column.kind == "category")
    fitted = replace(fitted, histograms=histograms)
    return with_counts(fitted, bin_counts(fitted, matrix))


def bin_counts(fitted: Fitted, matrix: np.ndarray) -> np.ndarray:
    """The rows in each bin of each histogram in turn. Those of several batches add up."""
    totals = np.zeros(sum(len(bins.counts) for bins in fitted.histograms.values()), np.int64)
    for piece in pieces_of(len(matrix)):
        values = {SCORE: _score(fitted, matrix[piece]), **dict(enumerate(matrix[piece].T))}
        totals += np.concatenate([bins.count(values[k]) for k, bins in fitted.histograms.items()])
    return totals


def with_counts(fitted: Fitted, counts: np.ndarray) -> Fitted:
    """`fitted` with a result of `bin_counts` in its histograms."""
    ends = np.cumsum([len(bins.counts) for bins in fitted.histograms.values()])
    pairs = zip(fitted.histograms.items(), np.split(counts, ends[:-1]), strict=True)
    return replace(fitted, histograms={k: replace(bins, counts=part) for (k, bins), part in pairs})


def _score(fitted: Fitted, matrix: np.ndarray) -> np.ndarray:
    """The readable model's rate or probability; of more than two classes, the one that it names."""
    answers = replace(fitted, corrections=()).answers(matrix)
    return answers.argmax(axis=1).astype(float) if len(fitted.classes) > 2 else answers[:, -1]


def stability(fitted: Fitted, counts: np.ndarray) -> dict[str, Any]:
    """The keys of `drift --json`, from `bin_counts`. The most changed column is first."""
    now, columns = with_counts(fitted, counts).histograms, []
    for index, before in fitted.histograms.items():
        # A column that the model does not read need not be in the file.
        if index != SCORE and (fitted.importances[index] or now[index].counts[:-1].any()):
            line: dict[str, Any] = {"column": fitted.schema.columns[index].name}
            line |= _compared(before.counts, now[index].counts)
            columns.append(line | {"importance": float(fitted.importances[index])})
    score = _compared(fitted.histograms[SCORE].counts, now[SCORE].counts)
    return {
        "rows": int(now[SCORE].counts.sum()),
        "score": score["psi"],
        "verdict": score["verdict"],
        "columns": sorted(columns, key=lambda line: -line["psi"]),
    }


def drift(fitted: Fitted, matrix: np.ndarray) -> dict[str, Any] | None:
    """The `stability` of these rows, unless the model is from a release that kept no counts."""
    return stability(fitted, bin_counts(fitted, matrix)) if fitted.histograms else None


def _compared(before: np.ndarray, now: np.ndarray) -> dict[str, Any]:
    """From two sets of counts. An empty bin counts as half a row of the smaller table."""
    used, sizes = (before > 0) | (now > 0), np.array([before.sum(), now.sum()]).clip(1)
    old, new = (np.array([before, now])[:, used] / sizes[:, None]).clip(0.5 / sizes.min())
    psi = float((new - old) @ np.log(new / old))
    verdict = "steady" if psi < SHIFTED else "shifted" if psi < DRIFTED else "drifted"
    if SHIFTED <= psi < chdtri(used.sum() - 1, _BY_CHANCE) * (1 / sizes).sum():
        verdict = "too few rows"
    return {"psi": psi, "verdict": verdict}
