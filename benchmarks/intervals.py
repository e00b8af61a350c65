"""How often a regressor's intervals hold on unseen rows; writes docs/intervals.md."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from benchmarks.common import markdown_table, write_page
from upstartnet import UpstartRegressor

COVERAGES = 0.5, 0.8, 0.9, 0.95


def measure(path: Path) -> list[str]:
    frame = pd.read_parquet(path)
    train, test = train_test_split(frame, test_size=0.25, random_state=0)
    model, y = UpstartRegressor().fit(train.drop(columns="target"), train.target), test.target
    bounds = {share: model.predict_interval(test, share).T for share in COVERAGES}
    held = {share: y.between(*own).to_numpy() for share, own in bounds.items()}
    widths, fixed = np.ptp(bounds[0.9], axis=0), np.quantile(y - model.predict(test), [0.05, 0.95])
    thirds = np.array_split(held[0.9][np.argsort(widths)], 3)
    shares = [f"{own.mean():.1%}" for own in (*held.values(), thirds[0], thirds[2])]
    return [path.stem, f"{len(frame):,}", *shares, f"{widths.mean() / np.ptp(fixed):.2f}"]


def page(folder: Path) -> str:
    asked = [f"{share:.0%}" for share in COVERAGES]
    header = ["Table", "Rows", *asked, "Narrowest third", "Widest third", "Width"]
    return f"""
# Intervals, measured

Written by `python -m benchmarks.intervals FOLDER`, where each Parquet file has a column `target`.
A default `UpstartRegressor` trains on three quarters of a table. The figures are the shares of the
other rows that its [intervals](regression.md#intervals) hold, for each coverage asked. The last
three columns are for 90%: the share held among the narrowest and the widest intervals, and their
mean width over that of one interval for all rows, fitted to the test errors themselves.

{markdown_table(header, map(measure, sorted(folder.glob("*.parquet"))))}
"""


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of the regression tables")
    write_page("intervals.md", page(parser.parse_args().folder))
