"""The models whose files pin format 2.

Run under release a3083f5, `python tests/pinned_format_2.py FOLDER` writes those that the folder
lacks, and the answers of all. They stand for the files that users keep, so none is written again.
`every-effect` was put together by hand, with every kind of term, axis and router.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from pinned import customers

from upstartnet import UpstartClassifier, UpstartForestClassifier, UpstartRegressor, load


def new_rows():
    """With hours in the dates, a new level, a gap in each column, and numbers out of range."""
    X, _ = customers(60, 1)
    X["joined"] += pd.to_timedelta(np.arange(60) * 7, "h")
    X.loc[5, "plan"] = "unseen"
    X.loc[6:9, "bill"] = [-500, 0, 2000, 1e5]
    X.loc[10:11, "age"] = [-1, 300]
    return X.mask(np.eye(*X.shape, dtype=bool))


def answers_of(model):
    """Each kind of number that the model gives for `new_rows`."""
    X, fitted = new_rows(), model._fitted
    if fitted.is_regression:
        answers = {"predictions": model.predict(X), "intervals": model.predict_interval(X)}
    else:
        answers = {"probabilities": model.predict_proba(X)}
    if fitted.scale:
        answers["points"] = fitted.scale.points(fitted.scores(fitted.schema.encode(X)))
    if fitted.corrections:
        answers |= {f"readable {k}": v for k, v in answers_of(model.readable()).items()}
    return answers


def _recipes():
    """An estimator and its target, for each file."""
    X, y = customers(1500, 0)
    noise = np.random.RandomState(0).randn(len(X))
    amount = np.exp(np.abs(X.calls - 4) / 5 + (y == "leave")) * X.bill
    by_test = np.where(X.calls > 6, "a", np.where(X.plan == "plus", "b", "c"))
    by_rule = (X.calls > 2) & (X.bill < 70) & X.plan.isin(["plus", "family"]) | (X.age > 70)
    # What two columns do together depends on a third, which takes a consultant.
    tangled = (X.bill - 60) * (X.calls - 4.5) / 20 * np.where(X.age > 48, 1, -1) + noise / 2
    card = UpstartClassifier("scorecard", positive=True, monotonic_cst={"calls": 1})
    return X, {
        "classifier": (UpstartClassifier(), y),
        "regressor": (UpstartRegressor(), amount),
        "scorecard": (card, y == "leave"),
        "corrected-classifier": (UpstartClassifier(max_effects=2, corrections=6), y),
        "corrected-regressor": (UpstartRegressor(loss="gamma", corrections=6), amount),
        "linear": (UpstartClassifier("linear", max_nodes=3), y == "stay"),
        "linear-regressor": (UpstartRegressor(unit="linear", max_nodes=3), amount),
        "poisson": (UpstartRegressor("poisson", special={"calls": [0]}), (amount // 100)),
        "consulted-classes": (
            UpstartClassifier("curved", prune=False, max_nodes=4),
            np.digitize(tangled, [-2, -0.5, 0.5, 2]),
        ),
        "consulted-regressor": (UpstartRegressor(max_nodes=3), tangled),
        "one-test": (UpstartClassifier(), by_test),
        "rule": (UpstartClassifier(max_nodes=2), by_rule),
        "corrected-tree": (UpstartClassifier(max_nodes=2, corrections=4), by_rule ^ (noise > 2.3)),
        "ltu": (UpstartClassifier("ltu", max_nodes=4), y),
        "sa": (UpstartClassifier("sa", max_nodes=4), y == "stay"),
        "committee": (UpstartForestClassifier(3, max_depth=3), y),
    }


if __name__ == "__main__":
    folder, results = Path(sys.argv[1]), {}
    X, recipes = _recipes()
    for name, (model, target) in recipes.items():
        if not (path := folder / f"{name}.upstart").exists():
            model.fit(X, target).save(path)
            print(name, getattr(model, "settings_", {}).get("unit"), model.n_nodes_)
    for path in sorted(folder.glob("*.upstart")):
        answers = answers_of(load(path))
        results |= {f"{path.stem}: {kind}": values for kind, values in answers.items()}
    np.savez_compressed(folder / "answers.npz", **results)
