import numpy as np
import pandas as pd
import pytest
from shell import run
from sklearn.base import clone
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.tree import DecisionTreeClassifier

import upstartnet
from upstartnet import UpstartClassifier
from upstartnet.errors import InputError
from upstartnet.estimators.constraints import Demands
from upstartnet.estimators.inputs import read_training_input
from upstartnet.export import to_c
from upstartnet.training.options import Constraints

rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "income": rng.normal(size=120),
        "late": rng.integers(0, 9, 120),
        "job": rng.choice(["cook", "clerk", "smith"], 120),
        "age": rng.normal(size=120),
    }
)
y = pd.Series(np.where(X["income"] + rng.normal(size=120) < 0, "Bad", "Good"), name="status")
GIVEN = read_training_input(X, y, None, None, None)


def demands(**parameters):
    model = UpstartClassifier(**parameters)
    return Demands.of(model, model._options(), GIVEN)


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({"monotonic_cst": {"income": -1, 1: 1, "job": 0}}, Constraints({0: -1, 1: 1})),
        ({"monotonic_cst": np.array([-1, 1, 0, 0]), "positive": "Bad"}, Constraints({0: 1, 1: -1})),
        ({"special": {"late": [8, -7, 8.0], 3: 9}}, Constraints(special={1: (-7, 8), 3: (9,)})),
        ({"special": [-7]}, Constraints(special=dict.fromkeys((0, 1, 3), (-7,)))),
        ({"interaction_cst": "no_interactions"}, Constraints(most_together=1)),
        ({"interaction_cst": "pairwise"}, Constraints(most_together=2)),
        ({"interaction_cst": [{"income", 2}]}, Constraints(together=({0, 2}, {1, 3}))),
    ],
)
def test_parameters_become_constraints(parameters, expected):
    assert demands(**parameters).options.constraints == expected


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"monotonic_cst": {"incom": 1}}, "Did you mean 'income'"),
        ({"monotonic_cst": {7: 1}}, "not a column"),
        ({"monotonic_cst": {"job": 1}}, "is a category"),
        ({"monotonic_cst": {"age": 2}}, "Use 1, -1 or 0"),
        ({"monotonic_cst": [1, 0]}, "4 columns"),
        ({"monotonic_cst": pd.Series(0, X.columns[::-1])}, "must be a dict"),
        ({"monotonic_cst": {"age": 1}, "unit": "sa"}, "cannot keep the promise"),
        ({"interaction_cst": "pairwise", "unit": DecisionTreeClassifier()}, "cannot keep"),
        ({"interaction_cst": ["age", "job"]}, "lists of columns"),
        ({"special": {"job": [1]}}, "only a number"),
        ({"special": {"age": [np.nan]}}, "finite numbers"),
        ({"special": "age"}, "must be a dict"),
        ({"positive": "bad"}, "Give 'Bad' or 'Good'"),
        ({"scale": (600, 0, 20)}, "three numbers"),
        ({"scale": (500, 20, 40)}, "Only a scorecard"),
        ({"max_effects": 0}, "at least 1"),
    ],
)
def test_a_bad_parameter_is_named(parameters, message):
    with pytest.raises(InputError, match=message):
        UpstartClassifier(**parameters).fit(X, y)


@pytest.mark.parametrize("parameters", [{"monotonic_cst": {"age": 1}}, {"positive": "cook"}])
def test_an_order_needs_two_classes(parameters):
    with pytest.raises(InputError, match="has 3 classes"):
        UpstartClassifier(**parameters).fit(X, X["job"])


def test_groups_reach_training_and_are_checked():
    codes = read_training_input(X, y, None, None, None, groups=X["job"]).rows()[0].groups
    assert (pd.factorize(codes)[0] == pd.factorize(X["job"])[0]).all()
    for groups, message in ((X["job"][:5], "one group for each row"), (X["job"].shift(), "gap")):
        with pytest.raises(InputError, match=message):
            UpstartClassifier().fit(X, y, groups=groups)


def test_flags_become_parameters_that_the_file_keeps(tmp_path):
    X.assign(status=y, who=np.arange(120) // 3).to_csv(data := tmp_path / "loans.csv", index=False)
    flags = (
        "--unit linear --decreasing Income --increasing 2 --positive bad --special late=7,8 "
        "--together income,age --max-effects 3 --group who"
    )
    run("fit", data, "-t", "status", "-o", path := tmp_path / "m.upstart", *flags.split())
    model = upstartnet.load(path)
    expected = {
        "monotonic_cst": {"income": -1, "late": 1},
        "special": {"late": [7, 8]},
        "interaction_cst": [["income", "age"]],
        "positive": "Bad",
        "max_effects": 3,
    }
    assert clone(model).get_params().items() >= expected.items()
    assert model.classes_.tolist() == ["Bad", "Good"]
    assert "who" not in model.feature_names_in_
    assert model._fitted.constraints == (
        "A higher value never lowers the probability of 'Bad': late.",
        "A higher value never raises the probability of 'Bad': income.",
        "Special codes stand outside the order (7, 8): late.",
        "Columns act together only within a set: income, age; late, job.",
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--increasing 1 --decreasing 1", "cannot be both"),
        ("--special 1=high", "takes numbers"),
        ("--special 1=9 --special 8", "in every --special"),
        ("--together 1,2 --interactions none", "cannot be used with --together"),
        ("--networks 3 --increasing 1", "cannot be used with --networks"),
    ],
)
def test_flags_that_disagree_are_refused(tmp_path, flags, message):
    arguments = "example:breast-cancer", "-o", tmp_path / "m.upstart", *flags.split()
    assert message in run("fit", *arguments, status=1).stderr


def test_exporting_a_threshold_wrapper_says_what_to_do():
    wrapper = FixedThresholdClassifier(UpstartClassifier("linear"), threshold=0.2).fit(X, y)
    with pytest.raises(InputError, match="pass its estimator_"):
        to_c(wrapper)
    assert "upstart_predict" in to_c(wrapper.estimator_)
