"""The models whose files pin format 2.

`python tests/pinned_format_2.py FOLDER` writes them and their answers. Those in `released/format-2`
are never written again: they stand for the files that users keep.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from pinned import customers

from upstartnet import UpstartClassifier, UpstartRegressor
from upstartnet.network import terms
from upstartnet.network.layer import Layer
from upstartnet.network.record import Network
from upstartnet.network.tables import DIFFERENCE, HOUR, MONTH, RATIO, WEEKDAY, Axis, Quantity, Table

AGE, BILL, CALLS, PLAN, JOINED = range(5)


def new_rows():
    """With hours in the dates, a level that training lacked, and a gap in each column."""
    X, _ = customers(60, 1)
    X["joined"] += pd.to_timedelta(np.arange(60) * 7, "h")
    X.loc[5, "plan"] = "unseen"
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


def _axis(quantity, knots, exact=()):
    n_slots = len(knots) + len(exact) + 1
    shares = np.full(n_slots, 1 / n_slots)
    return Axis(quantity, np.array(knots, float), np.array(exact, float), shares)


def _network_of_every_effect():
    """A root that routes by a test, to a node that routes by its scores, to a third."""
    rng = np.random.RandomState(0)
    age, plan = _axis(Quantity(AGE), [20, 45, 45, 75]), _axis(Quantity(PLAN), [0], [0, 1, 3])
    calls = _axis(Quantity(CALLS), [1, 8], [0, 9])
    derived = [
        _axis(Quantity(BILL, DIFFERENCE, AGE), [-30, 0, 60]),
        _axis(Quantity(BILL, RATIO, CALLS), [5, 15, 70]),
        _axis(Quantity(JOINED, HOUR), range(24)),
        _axis(Quantity(JOINED, WEEKDAY), range(7)),
        _axis(Quantity(JOINED, MONTH), range(1, 13)),
    ]
    factors = np.concatenate(
        [
            terms.column_factors(BILL, 60.0, 30.0, 20.0, 150.0),
            terms.ramp_factors(AGE, 30.0, 60.0, 0.5),
            terms.step_factors(CALLS, 3.5, 1.0),
            terms.level_factors(PLAN, 2),
            terms.missing_factors(AGE),
        ]
    )
    weighed = np.concatenate([terms.as_terms(factors), terms.as_terms(factors[:1], factors[1:2])])

    def layer(axes_of_tables, test=None):
        tables = tuple(
            Table(axes, rng.normal(0, 0.4, (3, *(axis.n_slots for axis in axes))))
            for axes in axes_of_tables
        )
        weights, (bias, lean) = rng.normal(0, 0.4, (3, len(weighed))), rng.normal(0, 0.2, (2, 3))
        return Layer(np.arange(3), weighed, weights, bias, lean, tables=tables, test=test)

    layers = [
        layer([(axis,) for axis in (age, plan, calls, *derived)], terms.step_factors(BILL, 45.0)),
        layer([(age, plan)]),
        layer([(age, calls)]),
    ]
    consultants = [-1, 1, -1, 2, -1, -1, -1, -1, -1]
    network = Network.from_layers(layers, np.empty((0, 3)), True, consultant=consultants, rows=100)
    return replace(network, floor=0.01)


def _models():
    X, y = customers(1500, 0)
    amount = np.exp(np.abs(X.calls - 4) / 5 + (y == "leave")) * X.bill
    classifier, by_hand = (UpstartClassifier().fit(X, y) for _ in range(2))
    unmeasured = replace(by_hand._fitted, effect_importances=(), profiles={})
    by_hand._adopt(replace(unmeasured, networks=(_network_of_every_effect(),)))
    card = UpstartClassifier("scorecard", positive=True, monotonic_cst={"calls": 1})
    return {
        "classifier": classifier,
        "every-effect": by_hand,
        "regressor": UpstartRegressor().fit(X, amount),
        "scorecard": card.fit(X, y == "leave"),
        "corrected-classifier": UpstartClassifier(max_effects=2, corrections=6).fit(X, y),
        "corrected-regressor": UpstartRegressor(loss="gamma", corrections=6).fit(X, amount),
    }


if __name__ == "__main__":
    folder, results = Path(sys.argv[1]), {}
    for name, model in _models().items():
        model.save(folder / f"{name}.upstart")
        results |= {f"{name}: {kind}": values for kind, values in answers_of(model).items()}
    np.savez_compressed(folder / "answers.npz", **results)
