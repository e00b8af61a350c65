import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from random_records import one_node
from sklearn import config_context

from upstartnet import UpstartClassifier, plot
from upstartnet.explain import diagram
from upstartnet.explain.branches import Branches
from upstartnet.explain.outline import outline
from upstartnet.explain.rules import rules_of
from upstartnet.model.axis import WEEKDAY, Axis, Quantity
from upstartnet.model.effect import Effect
from upstartnet.model.layers import INPUT, Layer, LayerNetwork
from upstartnet.model.routers import ABOVE, LEVEL, MISSING
from upstartnet.model.wiring import Wiring
from upstartnet.report import notebook


def one_test_a_neuron(rng, n_neurons):
    """Small whole weights, so that scores often tie."""
    inputs = np.zeros(5, INPUT)
    inputs["kind"], inputs["column"] = [ABOVE, ABOVE, LEVEL, LEVEL, MISSING], [0, 0, 1, 1, 0]
    inputs["value"], inputs["gap"] = [-0.5, 0.5, 0, 1, 0], [1, 1, 0, 0, 1]
    weights = np.zeros((n_neurons, 5))
    weights[np.arange(n_neurons), rng.integers(5, size=n_neurons)] = rng.integers(-3, 4, n_neurons)
    layer = Layer(np.arange(n_neurons), inputs, weights, 1.0 * rng.integers(3, size=n_neurons))
    wiring = Wiring(np.array([n_neurons]), np.full(n_neurons, -1), *np.ones((2, n_neurons)))
    return LayerNetwork(wiring, (layer,), np.eye(n_neurons))


def test_rules_route_every_row_as_the_node_does():
    rng = np.random.default_rng(0)
    matrix = np.array([[x, level] for x in (-1, 0, 1, np.nan) for level in (0, 1, 2, np.nan)])
    for _ in range(300):
        network = one_test_a_neuron(rng, rng.integers(1, 6))
        *tests, otherwise = rules_of(network, 0)
        taken = np.full(len(matrix), otherwise.branch)
        for rule in reversed(tests):
            (condition,) = rule.conditions
            taken[condition.met(matrix[:, condition.column])] = rule.branch
        np.testing.assert_array_equal(taken, network.ends(matrix))


def test_an_sa_network_reads_as_rules():
    X = pd.DataFrame({"age": [20, 30, 35, 50, 60, 70, 80], "job": [*"aaaaaab"]})
    y = pd.Series([*["no"] * 3, *["yes"] * 3, "no"], name="buys")
    model = UpstartClassifier("sa", prune=False).fit(X, y)
    lines = list(outline(model._fitted, None, 100, 5))
    assert lines[0] == "A network for buys (2 classes): 2 effects, 2 nodes, depth 1, 2 weights."
    assert lines[2:5] == [
        "Effects, by importance:",
        "  56%  age > 42.5  (test, node 0)",
        "  44%  age > 75  (test, node 1)",
    ]
    assert lines[-5:] == [
        "node 0: 7 rows, 1 wrong",
        "├── if age > 42.5 then yes  (4 rows; node 1 mends 1 of 1 error)",
        "│   ├── if age <= 75 then yes  (3 rows, 0 wrong)",
        "│   └── else no  (1 row, 0 wrong)",
        "└── else no  (3 rows, 0 wrong)",
    ]
    card = diagram.lay_out(Branches(model._fitted, 0, 1))[0]
    assert [text[0] for text in card.texts[2:]] == ["if age > 42.5", "then yes, else no", "+1"]
    assert "Node 1 overturns that to no" in str(model.explain(X)[6])
    assert [step.rule for step in model.explain(X)[6].steps] == ["age > 42.5", "age > 75"]


def test_every_stated_reason_is_true_of_its_row():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(9, size=(150, 3)), columns=[*"abc"])
    model = UpstartClassifier("sa", prune=False).fit(X, X.sum(axis=1) // 4)
    reasons = [(row.row, s.rule) for row in model.explain(X) for s in row.steps if s.rule]
    assert any(" and " in rule for _, rule in reasons)
    assert all(eval(rule, X.iloc[row].to_dict()) for row, rule in reasons)


@pytest.fixture(scope="module")
def model(rule_table):
    return UpstartClassifier().fit(*rule_table)


def test_a_rule_node_reads_as_one_rule(model):
    text = "\n".join(outline(model._fitted, None, 100, 5))
    assert "job in {" in text
    assert len(re.findall("─ if .* and .* then", text)) == model.n_nodes_


def test_every_reason_of_a_rule_node_is_true_of_its_row(model, rule_table):
    X, _ = rule_table
    explanation = model.explain(X[:100])
    jobs = {job: job for job in X.job}
    for row in explanation:
        for step in row.steps:
            assert eval(step.rule.replace(" = ", " == "), jobs | X.iloc[row.row].to_dict())


def test_a_reason_names_a_gap_that_training_lacked(model, rule_table):
    X, _ = rule_table
    gaps = X[:1].mask(np.ones((1, 8), bool))
    for step in model.explain(gaps)[0].steps:
        assert all(test.endswith(" is missing") for test in step.rule.split(" and "))


def test_a_failed_rule_is_put_down_to_the_conditions_unmet(model, rule_table):
    X, _ = rule_table
    row = pd.DataFrame([[9, 0, 9, 9, 9, 0, 0, "clerk"]], columns=X.columns)
    ax = plot.contributions(model, row, ax=Figure().subplots())
    bars = zip(ax.get_yticklabels(), ax.patches, strict=True)
    named = {label.get_text() for label, bar in bars if bar.get_width()}
    assert named == {"base", "g = 0", "job = clerk"}


@pytest.mark.parametrize(
    ("kind", "heading", "value"),
    [
        ("effects", "adds to the log-odds of buys “no”", r"[+-]\d\.\d{3}"),
        ("card", "adds to points", r"[+-]\d+"),
        ("log link", "multiplies claims", r"x\d\.\d+"),
    ],
)
def test_show_leads_with_a_panel_for_each_effect_in_the_users_units(trained, kind, heading, value):
    model, X, _ = trained(kind)
    text = "\n".join(outline(model._fitted, None, 9, 5, whole=True))
    assert f"Each {heading}, from a base of " in text
    assert all(f"%  {name}  (" in text for name in model.effects()["effect"])
    counted = X[X["</script>"] == "plain"]
    exposure = f" +{counted.years.sum():.0f}" if kind == "log link" else ""
    assert re.search(f"plain .* {value} +{value} to {value} +{len(counted)}{exposure} ", text)


def test_a_line_of_a_curve_says_which_rows_it_counts(model_of):
    X = pd.DataFrame({"deck": [1, 2, 3] * 9, "day": pd.date_range("2024-01-01", periods=27)})
    axes = Axis(Quantity(0), np.array([1.0, 3])), Axis(Quantity(1, WEEKDAY), np.array([0.0, 6]))
    effects = [Effect((axis,), np.c_[[-1.0, 1, 0]]) for axis in axes]
    model = model_of(X, np.arange(27) % 2, one_node(effects))
    text = "\n".join(outline(model._fitted, None, 9, 5))
    counted = dict(re.findall(r"  ((?:up to|over) \w+) +(\d+) ", text))
    assert counted == {"up to 2": "18", "over 2": "9", "up to Thu": "16", "over Thu": "11"}
    bars = plot.effects(model, figure=Figure()).axes[0].child_axes[0].patches
    assert bars[0].get_x() + bars[0].get_width() == bars[1].get_x()


def test_show_counts_rows_as_rows_and_exposure_as_exposure(trained):
    model, X, _ = trained("log link")
    text = "\n".join(outline(model._fitted, None, 9, 5))
    assert f"node 0: 2,000 rows, exposure {X.years.sum():,.0f}" in text
    assert "multiplied by the exposure, years" in text
    assert "tariff  (offset" in text


@pytest.mark.parametrize("limit", [1, 20, 3000])
def test_every_node_is_shown_or_counted(drawn, limit):
    model, _ = drawn(0, "E", 4, n_nodes=40)
    text = "\n".join(outline(model._fitted, None, limit, 2, 0))
    shown = len(re.findall(r"node \d+[:,]", text))
    hidden = sum(int(n.replace(",", "")) for n in re.findall(r"([\d,]+) more node", text))
    assert (shown, shown + hidden) == (min(limit, model.n_nodes_), model.n_nodes_)


@pytest.mark.parametrize("seed", range(3))
def test_neither_cards_nor_the_links_of_two_parents_overlap(drawn, seed):
    model, _ = drawn(seed, "L", 5, n_nodes=80)
    cards = diagram.lay_out(Branches(model._fitted, 0, 80))
    assert len({(card.x, card.y) for card in cards}) == 80
    owners = {}
    for start, *_, end in (card.link for card in cards[1:]):
        for y in range(start[1], end[1] + 1, diagram.DOWN):
            assert owners.setdefault((start[0], y), start) == start


def test_a_notebook_shows_panels_and_the_network_with_their_text_as_text(trained, monkeypatch):
    model, _, _ = trained("consultant")
    page = ElementTree.fromstring(notebook.notebook_html(model._fitted))
    panels, network = (part for part in page if part.tag == "div")
    assert all(name in "".join(panels.itertext()) for name in ("</script>", "$x_1$", "age > 50.5"))
    assert len(network.findall(".//g")) == 2
    monkeypatch.setattr(notebook, "find_spec", lambda name: None)  # No matplotlib.
    html = notebook.notebook_html(model._fitted)
    assert "error band" in ElementTree.fromstring(html).find(".//pre").text
    assert model._repr_mimebundle_()["text/html"].endswith(html)
    assert model._repr_html_().endswith(html)
    assert "data-node" not in UpstartClassifier()._repr_html_()
    with config_context(display="text"):
        assert list(model._repr_mimebundle_()) == ["text/plain"]
