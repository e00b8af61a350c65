import re
from pathlib import Path

import numpy as np
import pandas as pd
import pinned
import pytest
from matplotlib.figure import Figure
from support import random_network

import upstartnet
from upstartnet.explain.effects import list_effects
from upstartnet.explain.outline import outline
from upstartnet.explain.shapes import effect_shape
from upstartnet.network.effects import effects_by_node
from upstartnet.network.layer import Layer
from upstartnet.network.record import Network
from upstartnet.network.tables import DIFFERENCE, HOUR, WEEKDAY, Axis, Quantity, Table
from upstartnet.network.terms import FACTOR

RELEASED = Path(__file__).parents[1] / "released" / "e5efa3a"
HEADINGS = ["node", "effect", "columns", "kind", "importance", "weights"]


def check_listing(model):
    frame, networks = model.effects(), model._fitted.networks
    assert list(frame) == ["network"] * (len(networks) > 1) + HEADINGS
    assert len(frame) == sum(effects_by_node(network).sum() for network in networks)
    assert frame["weights"].sum() == len(model.weights()) == model.n_weights_
    assert frame["importance"].is_monotonic_decreasing
    assert frame["importance"].sum() == pytest.approx(1)
    return frame


def network_of(*tables):
    empty = np.zeros((0, 2), FACTOR), np.zeros((2, 0)), np.zeros(2), np.zeros(2)
    return Network.from_layers([Layer(np.arange(2), *empty, tables=tables)], np.zeros((0, 2)), True)


def table_of(quantity, knots, values, exact=()):
    shares = np.append(np.full(len(values) - 1, 1 / (len(values) - 1)), 0)
    axis = Axis(quantity, np.array(knots, float), np.array(exact, float), shares)
    return Table((axis,), np.array([np.zeros(len(values)), values]))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kinds", [[True], [True, False]])
def test_every_effect_and_weight_is_listed_once(varied, seed, kinds):
    check_listing(varied(seed, 3, kinds=kinds)[0])


@pytest.mark.parametrize("name", pinned.STORED)
def test_a_released_file_is_read_from_its_nodes_alone(name):
    model, (X, _) = upstartnet.load(RELEASED / f"{name}.upstart"), pinned.customers(60, 1)
    kinds = set(check_listing(model)["kind"])
    assert {"rule": "rule", "sa": "test", "one-test": "rule"}.get(name, "levels") in kinds
    assert "own curves" in "\n".join(outline(model._fitted, None, 10, 5))
    figure = upstartnet.plot.effects(model, max_effects=4, figure=Figure())
    assert "own curves" in figure.get_supxlabel().replace("\n", " ")
    assert "own curve" in upstartnet.plot.curve(model, "age", ax=Figure().subplots()).get_title(
        "left"
    )
    with pytest.raises(upstartnet.UpstartError, match=r"profile\(column, X\)"):
        model.profile("plan")
    assert model.profile("plan", X)["rows"].sum() == 60 * len(model.classes_)


def value_of(term, row):
    """A term's value, from its name alone."""
    if term == "bias":
        return 1.0
    if " * " in term:
        return np.prod([value_of(re.sub(r"^\((.*)\)$", r"\1", f), row) for f in term.split(" * ")])
    ramp = re.fullmatch(r"ramp\((.+), (\S+) to (\S+)\)", term)
    name, *rest = ramp.groups() if ramp else re.fullmatch(r"(.+) ([>=]|is) (\S+)", term).groups()
    with np.errstate(all="ignore"):
        value = eval(name, {}, dict(row))
    value = np.nan if value in (np.inf, -np.inf) else value
    if rest[0] == "is" or pd.isna(value):
        return float(rest[0] == "is" and pd.isna(value))
    if ramp:
        return np.interp(value, list(map(float, rest)), [0, 1])
    return (
        value > float(rest[1])
        if rest[0] == ">"
        else rest[1] in (value, f"{value}".removesuffix(".0"))
    )


@pytest.mark.parametrize("seed", range(8))
def test_the_listed_weights_spell_the_tables(model_of, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(40, 2)).round(1) + 0.0, columns=["a", "b"])
    X["c"] = rng.choice(["p", "q", "r"], 40)
    X = X.mask(rng.random(X.shape) < 0.1)
    network = random_network(rng, [0, 0, 4], 2, n_nodes=1, most_terms=0, tables=True)
    model = model_of(X, np.arange(40) % 2, network)
    lines = model.weights(bias=True).query("`class` == 1")
    rows = [{"a": np.float64(a), "b": np.float64(b), "c": c} for a, b, c in X.values]
    spelled = [lines["weight"] @ [value_of(term, row) for term in lines["term"]] for row in rows]
    scores = model._fitted.scores(model._fitted.schema.encode(X))[:, 1]
    np.testing.assert_allclose(spelled, scores, atol=1e-9)


def test_a_bias_is_in_the_users_units():
    X = pd.DataFrame({"grams": np.linspace(1000, 2000, 200)})
    model = upstartnet.UpstartClassifier("linear", max_nodes=1).fit(
        X, X.grams + X.index % 9 * 50 > 1700
    )
    lines = model.weights(bias=True)
    own = lines.assign(sum=lines["weight"] * np.where(lines["term"] == "bias", 1, X.grams[77]))
    scores = model._fitted.scores(X.to_numpy()[77:78])[0]
    np.testing.assert_allclose(own.groupby("class")["sum"].sum(), scores)


def test_dates_are_told_by_their_parts_and_in_days(model_of):
    start = pd.date_range("2024-01-01", periods=48, freq="7h")
    X = pd.DataFrame({"start": start, "end": start + pd.to_timedelta(np.arange(48) % 5, "D")})
    network = network_of(
        table_of(Quantity(1, DIFFERENCE, 0), [0, 4 * 86_400], [0, 8, 0]),
        table_of(Quantity(0, WEEKDAY), range(7), [0, 0, 0, 0, 0, 2, 2, 0]),
        table_of(Quantity(0, HOUR), [0, 23], [0, 0.1, 0]),
    )
    model = model_of(X, np.arange(48) % 2, network)
    assert model.effects()[["effect", "columns", "kind"]].values.tolist() == [
        ["end - start (days)", ("end", "start"), "difference"],
        ["weekday of start", ("start",), "weekday"],
        ["hour of start", ("start",), "hour"],
    ]
    assert "ramp(end - start (days), 0 to 4)" in set(model.weights()["term"])
    assert "UTC" in "\n".join(outline(model._fitted, None, 10, 5))
    days, weekdays, _ = (effect_shape(model._fitted, e) for e in list_effects(model._fitted))
    assert (days.places.tolist(), days.values.tolist()) == ([0, 4], [[-4, 4]])
    assert weekdays.names[weekdays.values.argmax()] == "Sat"


def test_a_special_code_stands_beside_its_curve(model_of):
    X = pd.DataFrame({"days": [*range(100), *[999] * 100]})
    model = model_of(
        X, np.arange(200) % 2, network_of(table_of(Quantity(0), [0, 99], [0, 1, -3, 0], [999]))
    )
    shape = effect_shape(model._fitted, list_effects(model._fitted)[0])
    assert (shape.names, shape.shares[-1]) == (["999"], 0.5)
    assert shape.places.max() < 100
    assert shape.values[0, -1] - shape.values[0, 0] == pytest.approx(-3, abs=0.02)
