import operator
from functools import reduce

import numpy as np
import pandas as pd
import pytest

from upstartnet.dask.survey import survey
from upstartnet.table.inference import fit_schema
from upstartnet.table.sources import as_table

N_ROWS = 5000


def awkward_frame(rng):
    late = np.arange(N_ROWS) == N_ROWS - 1
    days = pd.Timestamp("2024-01-01", tz="UTC") + pd.to_timedelta(rng.integers(0, 99, N_ROWS), "D")
    return pd.DataFrame(
        {
            "number": np.where(rng.random(N_ROWS) < 0.1, np.nan, rng.normal(size=N_ROWS)),
            "nullable": pd.array(np.where(late, None, rng.integers(0, 9, N_ROWS)), "Int64"),
            "varies once": late * 1.0,
            "filled once": pd.Series(np.where(late, "here", None), dtype=object),
            "constant": 3,
            "empty": np.nan,
            "flag": rng.random(N_ROWS) < 0.5,
            "day": days,
            "typed day": days.strftime("%d/%m/%Y"),
            "typed number": rng.integers(0, 500, N_ROWS).astype(str),
            "long tail": np.char.add("v", rng.zipf(1.5, N_ROWS).astype(str)),
            "identifier": [f"row {n}" for n in range(N_ROWS)],
            "declared": pd.Categorical(rng.integers(0, 4, N_ROWS)),
            "forced": rng.integers(0, 5, N_ROWS),
        }
    )


@pytest.mark.parametrize("seed", range(3))
def test_surveys_of_any_partitions_add_up_to_the_schema_of_the_whole(seed, monkeypatch):
    if not seed:  # The identifier outgrows its digest.
        monkeypatch.setattr("upstartnet.dask.survey.MOST_VALUES", 2000)
    rng = np.random.default_rng(seed)
    frame, y = awkward_frame(rng), rng.choice(["b", "c", "a"], N_ROWS)
    weights = np.append(rng.integers(0, 3, N_ROWS - 1), 1.0) if seed else np.ones(N_ROWS)
    parts = np.split(np.arange(N_ROWS), np.sort([0, 1, *rng.integers(0, N_ROWS, 4)]))
    found = reduce(
        operator.add,
        (survey((frame.iloc[p], y[p], weights[p], None), 0, ["forced"]) for p in parts),
    )
    expected = fit_schema(as_table(frame, for_fitting=True), weights, ["forced"])
    assert found.schema() == expected
    classes, rows, totals = found.classes()
    assert classes.tolist() == ["a", "b", "c"]
    assert rows.tolist() == [np.sum(y == label) for label in "abc"]
    assert totals.tolist() == [weights[y == label].sum() for label in "abc"]
