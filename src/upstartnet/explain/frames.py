"""Contributions and profiles as the frames that users get."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from upstartnet.errors import InputError
from upstartnet.explain.attribution import contributions
from upstartnet.explain.cells import cells_of, moments, settings_of
from upstartnet.explain.names import find_column, find_label
from upstartnet.explain.profiles import profile_of, tie_note
from upstartnet.explain.wording import DAY, cell
from upstartnet.extras import require
from upstartnet.fitted import Fitted
from upstartnet.table.sources import as_table

_YEAR = 365.2425 * DAY


class _Date(float):
    """In years. SHAP's axes take only numbers, and give each distinct text a tick."""

    def __str__(self) -> str:
        return cell(moments(np.rint((self - 1970) * _YEAR)).item())


def contribution_frame(fitted: Fitted, X: Any, towards: Any) -> pd.DataFrame:
    label = find_label(fitted, towards)
    parts = [contributions(fitted, matrix, label) for matrix in fitted.schema.encode_chunks(X)]
    names, base = fitted.schema.names, "base"
    while base in names:
        base += "_"
    index = X.index if isinstance(X, pd.DataFrame) else None
    whole = parts[0] if len(parts) == 1 else np.concatenate(parts)
    return pd.DataFrame(whole, index, [*names, base], copy=False)


def shap_explanation(fitted: Fitted, X: Any, towards: Any) -> Any:
    shap, table = require("shap", "shap"), as_table(X)
    matrix, columns = fitted.schema.encode_table(table), fitted.schema.columns
    parts = contributions(fitted, matrix, find_label(fitted, towards))
    numbers, shown = np.full(matrix.shape, np.nan), np.full(matrix.shape, np.nan, object)
    for index in fitted.schema.used:
        numbers[:, index] = shown[:, index] = matrix[:, index]
        if columns[index].kind == "date":
            numbers[:, index] = 1970 + matrix[:, index] / _YEAR
            shown[:, index] = [y if np.isnan(y) else _Date(y) for y in numbers[:, index]]
        elif columns[index].kind == "category":
            cells = cells_of(columns[index], matrix[:, index], table, index)
            shown[:, index] = ["missing" if level is None else str(level) for level in cells]
    return shap.Explanation(
        values=parts[:, :-1],
        base_values=parts[:, -1],
        data=numbers,
        display_data=shown,
        feature_names=list(fitted.schema.names),
    )


def profile_frame(fitted: Fitted, column: str | int, X: Any) -> pd.DataFrame:
    index = find_column(fitted.schema, column)
    profile = profile_of(fitted, index, X)
    if profile is None:
        raise InputError(
            f"The model holds no profile of {fitted.schema.columns[index].name!r}: it is an "
            "exposure, or the file is old, or the columns are very many. "
            "Pass some rows: profile(column, X)."
        )
    if note := tie_note(fitted, index, profile):
        warnings.warn(note, stacklevel=3)
    order = np.arange(len(profile.bands)) if not profile.n_special else np.argsort(profile.bands)
    bands, rows = settings_of(fitted.schema.columns[index], profile.bands), profile.rows
    lines = order.repeat(profile.answers.shape[1])
    values = profile.answers[order].ravel()
    answers = {"class": np.tile(fitted.classes, len(order)), "chance": values}
    if fitted.is_regression:
        answers = {"prediction": values}
    return pd.DataFrame({"band": bands[lines], **answers, "rows": rows[lines].astype(np.int64)})
