import numpy as np
import pandas as pd
import pytest

from upstartnet.cli.cluster import local_client
from upstartnet.dask import table

WORKER_ROWS = 3000


@pytest.fixture(scope="package")
def client():
    with local_client(2) as client:
        yield client


@pytest.fixture(scope="package")
def small_workers():
    """Lets a table that is quick to fit count as too large for a worker."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(table.SpreadTable, "worker_rows", WORKER_ROWS)
        yield WORKER_ROWS


@pytest.fixture(scope="package")
def make_frame():
    def make_frame(n_rows, seed=0):
        """Three classes with curved boundaries, from numbers, gaps and levels."""
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["a", "b", "c"])
        frame["town"] = rng.choice(["Cork", "Lima", "Oslo", "Pune"], n_rows)
        bend = frame.a.abs() + frame.b + (frame.town == "Oslo") + rng.normal(0, 0.3, n_rows)
        side = frame.c + frame.a / 2 + rng.normal(0, 0.3, n_rows)
        frame["kind"] = np.where(bend > 1.2, "high", np.where(side > 0, "left", "right"))
        frame.loc[rng.random(n_rows) < 0.03, "c"] = np.nan
        return frame

    return make_frame
