"""How long a CSV file takes to read, beside `pandas.read_csv`."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from benchmarks.common import best_seconds, speed_table
from upstartnet.files.options import ReadOptions
from upstartnet.files.reading import read_training_table
from upstartnet.files.roles import Roles


def reading_seconds(repeats: int = 2) -> tuple[float, float]:
    """Our seconds and pandas', with default threads, for the speed table and labels as CSV."""
    X, y = speed_table()
    columns = {f"x{index}": column for index, column in enumerate(X.T)}
    with TemporaryDirectory() as folder:
        path = Path(folder, "speed.csv")
        csv.write_csv(pa.table(columns | {"class": y}), path)
        ours = best_seconds(
            lambda: read_training_table(str(path), ReadOptions(), Roles("class")), repeats
        )
        return ours, best_seconds(lambda: pd.read_csv(path), repeats)
