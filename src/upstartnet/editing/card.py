"""A scorecard's table in short: the lines that a person adds up."""

import numpy as np
import pandas as pd

from upstartnet.editing.lines import BASE
from upstartnet.editing.table import table_of
from upstartnet.explain.points import MISSING
from upstartnet.explain.units import scale_of
from upstartnet.fitted import Fitted


def scorecard_frame(fitted: Fitted) -> pd.DataFrame:
    label = fitted.classes[scale_of(fitted).positive]
    table = table_of(fitted)
    bands = table["at"].replace(MISSING, "missing") + (" & " + table["and_at"]).replace(" & ", "")
    bands[table["effect"] == BASE] = f"all rows (risk of {label})"
    rows = table.get("weight", table["rows"])  # A whole-number weight is so many copies.
    if np.allclose(rows, rows.round(), rtol=1e-9, atol=0) and rows.max() < 2**53:
        rows = rows.round().astype(np.int64)
    card = pd.DataFrame({"column": table["effect"], "band": bands, "points": table["value"]})
    card = card.assign(rows=rows, rate=table["actual"])
    card.attrs.clear()
    # A column's codes and gap that training never saw share its last line.
    is_unseen = (card["rows"] == 0) & (card["points"] == 0) & bands.str.match("code |missing$")
    unseen = card[is_unseen].groupby("column")["band"].transform(", ".join)
    card.loc[is_unseen, "band"] = unseen
    is_repeat = is_unseen & card.duplicated(["column", "band"], keep="last")
    return card[~is_repeat].reset_index(drop=True)
