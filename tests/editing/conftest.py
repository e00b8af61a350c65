import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from upstartnet import UpstartClassifier, UpstartRegressor

JOBS = {"clerk": 0.0, "cook, head": 0.8, "=1+1": -0.7, "007": 0.8, "(missing)": 0.3}


@pytest.fixture(scope="session")
def loans():
    """Features, whether each loan went bad, and a count of claims."""
    rng, n_rows = np.random.default_rng(0), 3000
    X = pd.DataFrame(
        {
            "ratio": rng.uniform(10, 60, n_rows).round(1),
            "age": rng.integers(18, 80, n_rows).astype(float),
            "job": rng.choice(list(JOBS), n_rows),
            "region": rng.choice(["north", "south", "east"], n_rows),
            "years": rng.uniform(0.2, 2, n_rows),
        }
    )
    X.loc[rng.random(n_rows) < 0.1, "age"] = np.nan
    score = (X.ratio - 35) / 15 + X.job.map(JOBS) + ((X.age - 50) ** 2 / 500).fillna(-1) - 1
    labels = pd.Series(np.where(rng.random(n_rows) < expit(score), "bad", "good"), name="loan")
    return X, labels, pd.Series(rng.poisson(np.exp(score / 2) * X.years), name="claims")


@pytest.fixture(scope="session")
def card(loans):
    model = UpstartClassifier("scorecard", positive="bad", monotonic_cst={"ratio": 1})
    return model.set_params(max_effects=3).fit(*loans[:2])


@pytest.fixture(scope="session")
def curves(loans):
    model = UpstartClassifier("curved", positive="bad", monotonic_cst={"ratio": 1}, max_effects=3)
    return model.fit(*loans[:2])


@pytest.fixture(scope="session")
def tariff(loans):
    return UpstartRegressor("poisson", exposure="years", max_effects=3).fit(loans[0], loans[2])
