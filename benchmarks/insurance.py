"""Deviance explained on motor portfolios; writes the last section of docs/pricing.md."""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import d2_tweedie_score
from sklearn.model_selection import KFold

from benchmarks.common import DOCS, markdown_table, write_page
from upstartnet import UpstartRegressor

HEADING = "## Measured"
RIVALS = {"glum": "glum, with splines", "lightgbm": "LightGBM, stopped early"}


def measure(path: Path) -> tuple[float, float, float]:
    """The share of deviance explained, and the mean effects and processor seconds of a fold."""
    X = pd.read_parquet(path)
    y, exposure = X.pop("target"), X["exposure"]
    loss, power = ("poisson", 1.0) if "frequency" in path.stem else ("tweedie", 1.5)
    model = UpstartRegressor(loss, exposure="exposure", n_jobs=1)
    model.fit(X[:5000], y[:5000]).predict(X)  # So that no fold pays for loading the kernels.
    predictions, effects, start = np.zeros(len(X)), [], time.process_time()
    for train, test in KFold(5, shuffle=True, random_state=0).split(X):
        predictions[test] = model.fit(X.iloc[train], y.iloc[train]).predict(X.iloc[test])
        effects.append(len(model.effects()))
    seconds = (time.process_time() - start) / len(effects)
    rates = y / exposure, predictions / exposure
    return d2_tweedie_score(*rates, sample_weight=exposure, power=power), np.mean(effects), seconds


def section(folder: Path) -> str:
    rivals, lines = pd.read_csv(folder / "rivals.csv").set_index(["table", "model"]), []
    for path in sorted(folder.glob("*.parquet")):
        explained, effects, seconds = measure(path)
        lines.append(
            [path.stem, "upstartnet", f"{explained:.4f}", f"{effects:g}", f"{seconds:.2f}"]
        )
        for rival, name in RIVALS.items():
            explained, seconds = rivals.loc[(path.stem, rival), ["explained", "seconds"]]
            lines.append(["", name, f"{explained:.4f}", "", f"{seconds:.2f}"])
    return f"""{HEADING}

Written by `python -m benchmarks.insurance FOLDER`, on 50,000 Belgian motor policies (Denuit and
Lang, 2004, from CASdatasets). The score is the share of the mean rate's deviance that is explained
over five folds: Poisson's for counts, and Tweedie's with a power of 1.5 for amounts. Settings are
the defaults. Seconds are for one fold on one thread. The rivals' scores and seconds are read from
the folder's `rivals.csv`, and were not measured in the same run.

{markdown_table(["Table", "Model", "Explained", "Effects", "Seconds"], lines)}
"""


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of Parquet files with `target` and `exposure`")
    text = (DOCS / "pricing.md").read_text("utf-8").partition(HEADING)[0]
    write_page("pricing.md", text + section(parser.parse_args().folder))
