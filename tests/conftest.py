import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from support import unavailable

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public tables, which are not part of the repository."""
    beside_checkout = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("UPSTARTNET_DATA", beside_checkout))
    if not folder.is_dir():
        unavailable(f"no tables at {folder}; set UPSTARTNET_DATA")
    return folder


@pytest.fixture(scope="session")
def rule_table():
    """A table whose label is either of two rules, each of four conditions."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(10, size=(4000, 7)), columns=[*"abcdefg"])
    X["job"] = rng.choice(["clerk", "cook", "nurse", "pilot", "tutor"], 4000)
    first = (X.a > 2) & (X.b < 7) & (X.c > 3) & X.job.isin(["cook", "pilot"])
    return X, first | ((X.d > 4) & (X.e > 2) & (X.f < 6) & (X.g > 3))
