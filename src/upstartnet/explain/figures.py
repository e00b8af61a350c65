"""Lines of scores or points as cells of text, for the terminal and the report alike."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from upstartnet.explain.wording import amount, chance, grouped, percent, printable, quantity

_SHARE, _THREE_PLACES = partial(percent, decimals=1), "{:.3f}".format
# The heading and form of each key that holds a number. Any other holds text.
FORMS: dict[str, tuple[str, Callable[[Any], str]]] = {
    **{key: (key, _SHARE) for key in ("accuracy", "precision", "recall", "flagged", "rate")},
    "rows": ("rows", amount),
    "points": ("points", str),
    "balanced_accuracy": ("balanced accuracy", _SHARE),
    "mean_probability": ("mean probability", partial(chance, decimals=1)),
    "roc_auc": ("ROC AUC", _THREE_PLACES),
    "log_loss": ("log loss", _THREE_PLACES),
    "mean_actual": ("mean", quantity),
    "mean_prediction": ("mean prediction", quantity),
    "rmse": ("RMSE", quantity),
    "mae": ("MAE", quantity),
    "deviance": ("deviance", quantity),
    "r2": ("R squared", _THREE_PLACES),
    "lift": ("lift", "{:.2f}".format),
    "cost": ("cost a row", quantity),
    "psi": ("PSI", _THREE_PLACES),
    "importance": ("importance", percent),
    **{key: (key, quantity) for key in ("actual", "expected", "present")},
    "exposure": ("exposure", amount),
    "tenth": ("tenth", str),
    "z": ("standard errors off", "{:+.1f}".format),
    "gini": ("Gini", _THREE_PLACES),
    "deviance_explained": ("deviance explained", partial(percent, decimals=2)),
    "relative_error": ("relative error", _SHARE),
    "baseline_accuracy": ("baseline accuracy", _SHARE),
    "baseline_rmse": ("baseline RMSE", quantity),
    "min_points": ("from points", str),
    "max_points": ("to points", str),
    "bad_rate": ("bad rate", _SHARE),
    "accepted": ("accepted", _SHARE),
}
_BASELINES = {"baseline_roc_auc": 0.5, "baseline_r2": 0.0}
_BASELINES |= {"baseline_gini": 0.0, "baseline_deviance_explained": 0.0}


def figure(line: Mapping[str, Any], key: str) -> str:
    value, plain = line.get(key, _BASELINES.get(key)), key.removeprefix("baseline_")
    if value is None or value != value:
        return "-"
    return FORMS[plain][1](value) if plain in FORMS else printable(value)


def tabulated(lines: Sequence[Mapping[str, Any]]) -> tuple[list[str], list[list[str]], str]:
    """Headings, cells, and "<" or ">" for each column. A group that is too small gets a star."""
    given = dict.fromkeys(key for line in lines for key in line if key != "too_small")
    keys = [key for key in given if any(line.get(key) is not None for line in lines)]
    rows = [[figure(line, key) for key in keys] for line in lines]
    for line, row in zip(lines, rows, strict=True):
        if " to " in row[0]:  # A band of numbers.
            row[0] = grouped(row[0])
        row[0] += " *" * line.get("too_small", False)
    headings = [FORMS[key][0] if key in FORMS else key for key in keys]
    return headings, rows, "".join("<>"[key in FORMS] for key in keys)
