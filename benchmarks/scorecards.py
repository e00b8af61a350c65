"""Scorecards against OptBinning's, and what true signs cost a root of effects.

python -m benchmarks.scorecards FOLDER

The folder has each table as NAME.parquet, with its labels in `class`, and `rivals.csv`.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score

from benchmarks.common import markdown_table
from benchmarks.real_split import split
from upstartnet import UpstartClassifier

# The columns that, by common sense, raise and lower the chance of the later label.
SIGNS = {
    "adult": ("education-num", ""),
    "credit_card_default": ("", "LIMIT_BAL PAY_AMT1 PAY_AMT2 PAY_AMT3"),
    "credit_data": ("Seniority Income Assets", "Amount Debt Expenses"),
    "heloc": (
        "ExternalRiskEstimate AverageMInFile NumSatisfactoryTrades PercentTradesNeverDelq",
        "NumInqLast6M NumTrades60Ever2DerogPubRec",
    ),
    "hmeq": ("Derogatories Delinquencies Inquiries", "CLAGE"),
    "lending_club": ("annual_inc", "int_rate inq_last_6mths delinq_2yrs"),
    "telco_churn": ("", "tenure"),
}


def scorecards(folder: Path) -> str:
    rivals, rows = pd.read_csv(folder / "rivals.csv").query("model == 'optbinning'"), {}
    for name, auc, size in rivals[["table", "auc", "size"]].itertuples(index=False):
        X, X_test, y, y_test = split(folder / f"{name}.parquet")
        model = UpstartClassifier("scorecard", positive=max(y)).fit(X, y)
        own = 100 * roc_auc_score(y_test, model.predict_proba(X_test)[:, 1])
        rows[f"`{name}`"] = own, len(model.scorecard()) - 1, auc, size
    rows["Mean"] = tuple(np.mean(list(rows.values()), axis=0))
    lines = [
        (n, f"{a:.1f}", f"{b:.0f}", f"{c:.1f}", f"{d:.0f}") for n, (a, b, c, d) in rows.items()
    ]
    return markdown_table(("Table", "AUC", "Lines", "OptBinning's AUC", "Its lines"), lines)


def cost_of_signs(folder: Path) -> str:
    lines = []
    for name, (rising, falling) in SIGNS.items():
        X, X_test, y, y_test = split(folder / f"{name}.parquet")
        signs = dict.fromkeys(rising.split(), 1) | dict.fromkeys(falling.split(), -1)
        models = (UpstartClassifier("curved", max_depth=0, monotonic_cst=s) for s in (None, signs))
        free, signed = (log_loss(y_test, model.fit(X, y).predict_proba(X_test)) for model in models)
        change = f"{100 * (signed / free - 1):+.1f} %"
        lines.append((f"`{name}`", len(signs), f"{free:.4f}", f"{signed:.4f}", change))
    return markdown_table(("Table", "Signs", "Log loss, free", "With signs", "Change"), lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    print(scorecards(folder), cost_of_signs(folder), sep="\n\n")
