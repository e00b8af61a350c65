"""The deviance explained on motor portfolios, for docs/pricing.md."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from glum import GeneralizedLinearRegressorCV, TweedieDistribution
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.metrics import d2_tweedie_score
from sklearn.model_selection import KFold
from sklearn.preprocessing import OneHotEncoder, SplineTransformer

from benchmarks import tables
from benchmarks.pages import Data, Section, markdown, run
from benchmarks.timing import best_seconds, machine
from upstartnet import UpstartRegressor


def _fit_glum(X: pd.DataFrame, y: pd.Series, power: float) -> None:
    """The GLM whose score is stored: splines and levels, with the best of six ridges."""
    exposure, factors = X["exposure"].to_numpy(), X.drop(columns="exposure")
    numbers = factors.select_dtypes("number").columns
    splines = "splines", SplineTransformer(5, 2, knots="quantile"), numbers
    basis = ColumnTransformer([splines], remainder=OneHotEncoder(sparse_output=False))
    mean_rate = y.sum() / exposure.sum()
    ridge_unit = mean_rate if power == 1 else 30 * mean_rate ** (2 - power)
    ridges = ridge_unit * np.logspace(-1.5, -4.5, 6)
    family = TweedieDistribution(power)
    glm = GeneralizedLinearRegressorCV(family=family, link="log", l1_ratio=0, alphas=ridges, cv=3)
    glm.fit(basis.fit_transform(factors), y.to_numpy() / exposure, sample_weight=exposure)


def _lines(path: Path) -> list[dict[str, object]]:
    X = pd.read_parquet(path)
    y, exposure = X.pop("target"), X["exposure"]
    loss, power = ("poisson", 1.0) if "frequency" in path.stem else ("tweedie", 1.5)
    model = UpstartRegressor(loss, exposure="exposure")
    predictions, effects = np.zeros(len(X)), []
    for train, test in KFold(5, shuffle=True, random_state=0).split(X):
        predictions[test] = model.fit(X.iloc[train], y.iloc[train]).predict(X.iloc[test])
        effects.append(len(model.effects()))
    rates = y / exposure, predictions / exposure
    explained = d2_tweedie_score(*rates, sample_weight=exposure, power=power)
    fold = X.iloc[train], y.iloc[train]
    stored = tables.rivals(path)["explained"]
    return [
        {
            "Table": f"`{path.stem}`",
            "Model": "upstartnet",
            "Explained": f"{explained:.4f}",
            "Most effects": max(effects),
            "Seconds": f"{best_seconds(partial(clone(model).fit, *fold), 2):.2f}",
        },
        {
            "Model": "glum, with splines",
            "Explained": f"{stored['glum']:.4f}",
            "Seconds": f"{best_seconds(partial(_fit_glum, *fold, power), 2):.2f}",
        },
        {"Model": "LightGBM, stopped early", "Explained": f"{stored['lightgbm']:.4f}"},
    ]


def portfolios(data: Data) -> Section:
    return Section(
        "Measured",
        f"""On 50,000 Belgian motor policies (Denuit and Lang, 2004, from CASdatasets), with default
        settings. The score is the share of the mean rate's deviance that is explained over five
        folds: Poisson's for counts, and Tweedie's with a power of 1.5 for amounts. The rivals'
        scores were measured once and stored. Seconds are processor time to fit one fold on one
        thread, the best of two. {machine("glum")}""",
        markdown(line for path in data.paths("insurance") for line in _lines(path)),
    )


if __name__ == "__main__":
    run("pricing.md", portfolios)
