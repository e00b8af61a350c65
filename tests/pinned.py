"""The tables and models whose results a release has fixed.

Run under that release, `python tests/pinned.py FOLDER` writes its model files and predictions.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, load_iris, load_wine

import upstartnet

NUMERIC_TABLES = {"iris": load_iris, "wine": load_wine, "cancer": load_breast_cancer}
FREAN_UNITS = ("pocket", "thermal", "widrow-hoff", "least-squares")
STORED = ("curved", "linear", "ltu", "sa", "one-test", "rule", "committee")


def customers(n_rows, seed):
    """Numbers, gaps, levels and a date, with a label of three classes."""
    rng = np.random.RandomState(seed)  # Unlike a Generator's, its stream never changes.
    X = pd.DataFrame(
        {
            "age": rng.randint(18, 80, n_rows).astype(float),
            "bill": rng.lognormal(4, 0.5, n_rows).round(2),
            "calls": rng.randint(0, 10, n_rows),
            "plan": rng.choice(["basic", "plus", "family", "student"], n_rows),
            "joined": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(rng.randint(0, 900, n_rows), "D"),
        }
    )
    risk = np.abs(X.age - 45) / 8 + (X.bill - 60) * (X.calls - 4) / 40 + (X.plan == "basic")
    X.loc[rng.random_sample(n_rows) < 0.1, "age"] = np.nan
    return X, np.array(["stay", "pause", "leave"])[np.digitize(risk + rng.randn(n_rows), [1.5, 3])]


def paper_predictions(unit, table):
    X, y = NUMERIC_TABLES[table](return_X_y=True)
    model = upstartnet.UpstartClassifier(unit, prune=False).fit(X[::2], y[::2])
    return model.predict_proba(X[1::2])


def frean_predictions(unit):
    X = (np.arange(256)[:, None] >> np.arange(8)) & 1
    rng = np.random.RandomState(0)
    y, seen = rng.randint(2, size=256), rng.permutation(256)[:100]
    return upstartnet.FreanUpstartClassifier(unit).fit(X[seen], y[seen]).predict(X)


def _stored_model(name):
    X, y = customers(1500, 0)
    if name == "committee":
        return upstartnet.UpstartForestClassifier(3, max_depth=4).fit(X, y)
    if name == "one-test":
        return upstartnet.UpstartClassifier().fit(X, (X.calls > 6) | (X.plan == "plus"))
    if name == "rule":
        first = (X.calls > 2) & (X.bill < 70) & X.plan.isin(["plus", "family"])
        return upstartnet.UpstartClassifier(max_nodes=2).fit(X, first | (X.age > 70))
    return upstartnet.UpstartClassifier(name, max_nodes=8).fit(X, y)


if __name__ == "__main__":
    folder, results = Path(sys.argv[1]), {}
    for name in STORED:
        model = _stored_model(name)
        print(name, getattr(model, "settings_", {}).get("unit"), model.n_nodes_)
        model.save(folder / f"{name}.upstart")
        results[name] = model.predict_proba(customers(60, 1)[0])
    for table in NUMERIC_TABLES:
        results |= {f"{unit}-{table}": paper_predictions(unit, table) for unit in ("ltu", "sa")}
    results |= {unit: frean_predictions(unit) for unit in FREAN_UNITS}
    np.savez_compressed(folder / "predictions.npz", **results)
