"""The chart of stated probabilities against how often they came true."""

import io

import numpy as np

from upstartnet.explain.diagram import LINK, class_colour
from upstartnet.extras import require

_BINS = 10


def calibration_points(probabilities: np.ndarray, actual: np.ndarray) -> np.ndarray:
    """Mean probability, share true and rows in each bin: of the second of two classes, or else of
    the class predicted."""
    if probabilities.shape[1] == 2:
        stated, true = probabilities[:, 1], actual == 1
    else:
        stated, true = probabilities.max(axis=1), probabilities.argmax(axis=1) == actual
    bins = np.minimum(stated * _BINS, _BINS - 1).astype(np.int64)
    rows = np.bincount(bins)
    used = rows > 0
    means = [np.bincount(bins, values)[used] / rows[used] for values in (stated, true)]
    return np.array([*means, rows[used]])


def calibration_svg(probabilities: np.ndarray, actual: np.ndarray) -> str:
    """It holds none of the user's text, so the page takes it as it is."""
    matplotlib = require("matplotlib", "plot")
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    from upstartnet.plot.style import finish

    stated, true, rows = calibration_points(probabilities, actual)
    ax = Figure(figsize=(3.7, 3.2), layout="constrained").subplots()
    ax.plot([0, 1], [0, 1], color=LINK, lw=1, ls="--")
    ax.plot(stated, true, color=class_colour(0), lw=1.2, alpha=0.5)
    ax.scatter(stated, true, 14 + 110 * rows / rows.max(), class_colour(0), ec="white", zorder=3)
    ax.set(xlim=(-0.04, 1.04), ylim=(-0.04, 1.04))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    finish(ax, "", "probability stated", "came true")
    text = io.StringIO()
    blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "calibration"}):
        ax.figure.savefig(text, format="svg", metadata=blank, transparent=True)  # type: ignore[union-attr]
    return text.getvalue()[text.getvalue().index("<svg") :]
