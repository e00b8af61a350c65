import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn import config_context

from upstartnet import UpstartClassifier, plot
from upstartnet.explain import diagram
from upstartnet.explain.branches import Branches
from upstartnet.explain.outline import outline
from upstartnet.explain.rules import rules_of
from upstartnet.explain.svg import notebook_html
from upstartnet.network import terms
from upstartnet.network.layer import Layer, term_values
from upstartnet.network.record import Network


def one_test_a_neuron(rng, n_neurons):
    """Small whole weights, so that scores often tie."""
    factors = np.concatenate(
        [
            terms.step_factors(0, [-0.5, 0.5], gap=1),
            terms.level_factors(1, [0, 1]),
            terms.missing_factors(0),
        ]
    )
    weights = np.zeros((n_neurons, len(factors)))
    chosen = rng.integers(len(factors), size=n_neurons)
    weights[np.arange(n_neurons), chosen] = rng.integers(-3, 4, n_neurons)
    bias = rng.integers(3, size=n_neurons).astype(float)
    return Layer(np.arange(n_neurons), terms.as_terms(factors), weights, bias, np.zeros(n_neurons))


def test_rules_route_every_row_as_the_node_does():
    rng = np.random.default_rng(0)
    matrix = np.array([[x, level] for x in (-1, 0, 1, np.nan) for level in (0, 1, 2, np.nan)])
    rows = np.arange(len(matrix))
    for _ in range(300):
        layer = one_test_a_neuron(rng, rng.integers(1, 6))
        *tests, otherwise = rules_of(Network.from_layers([layer], np.eye(5), False), 0)
        taken = np.full(len(matrix), otherwise.neuron)
        for rule in reversed(tests):
            (test,) = rule.conditions
            values = term_values(matrix, rows, terms.as_terms(test.factors))[0]
            taken[values == test.holds] = rule.neuron
        np.testing.assert_array_equal(taken, layer.route(matrix, rows))


def test_an_sa_network_reads_as_rules():
    X = pd.DataFrame({"age": [20, 30, 35, 50, 60, 70, 80], "job": [*"aaaaaab"]})
    y = pd.Series([*["no"] * 3, *["yes"] * 3, "no"], name="buys")
    model = UpstartClassifier("sa", prune=False).fit(X, y)
    lines = list(outline(model._fitted, None, 100, 5))
    assert lines[0] == "A network for buys (2 classes): 2 nodes, depth 1, 2 weights."
    assert lines[2:5] == [
        "Effects, by importance:",
        "    56%  age > 42.5  test  node 0",
        "    44%  age > 75    test  node 1",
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


def test_a_rule_node_reads_as_one_rule(rule_table):
    X, y = rule_table
    model = UpstartClassifier().fit(X, y)
    text = "\n".join(outline(model._fitted, None, 100, 5))
    assert "job in {" in text
    assert len(re.findall("─ if .* and .* then", text)) == model.n_nodes_


def test_every_reason_of_a_rule_node_is_true_of_its_row(rule_table):
    X, y = rule_table
    explanation = UpstartClassifier().fit(X, y).explain(X[:300])
    jobs = {job: job for job in X.job}
    for row in explanation:
        for step in row.steps:
            assert eval(step.rule.replace(" = ", " == "), jobs | X.iloc[row.row].to_dict())


def test_a_reason_names_a_gap_that_training_lacked(rule_table):
    X, y = rule_table
    gaps = X[:1].mask(np.ones((1, 8), bool))
    for step in UpstartClassifier().fit(X, y).explain(gaps)[0].steps:
        assert all(test.endswith(" is missing") for test in step.rule.split(" and "))


def test_a_failed_rule_is_put_down_to_the_conditions_unmet(rule_table):
    X, y = rule_table
    row = pd.DataFrame([[9, 0, 9, 9, 9, 0, 0, "clerk"]], columns=X.columns)
    ax = plot.contributions(UpstartClassifier().fit(X, y), row, ax=Figure().subplots())
    bars = zip(ax.get_yticklabels(), ax.patches, strict=True)
    named = {label.get_text() for label, bar in bars if bar.get_width()}
    assert named == {"bias", "g = 0", "job = clerk"}


def test_without_profiles_the_roots_own_curves_are_told_and_called_so(model_of):
    X = pd.DataFrame({"age": [0.0, 5.0, 10.0, 15.0], "job": ["cook", "cook", "clerk", None]})
    knots = np.arange(15.0)
    factors = [terms.ramp_factors(0, knots, knots + 1), terms.level_factors(1, 0)]
    weights = np.array([np.zeros(16), [1.0] * 7 + [0.0] + [-1.0] * 7 + [2.0]])
    made = terms.as_terms(np.concatenate(factors))
    layer = Layer(np.arange(2), made, weights, np.zeros(2), np.zeros(2))
    model = model_of(X, [*"nyyn"], Network.from_layers([layer], np.zeros((0, 2)), True))
    lines = list(outline(replace(model._fitted, profiles={}), None, 100, 5))
    assert "nodes' own curves" in lines[6]
    assert lines[7:9] == [
        "   age  for y  0 ▁▂▃▄▅▆▇██▇▆▅▄▃▂▁ 15  between +0.00 and +7.00",
        "   job  for y  +1.50 if clerk, -0.50 if cook, -0.50 if (missing)",
    ]


def test_a_flat_stretch_is_not_drawn_as_a_curve(model_of):
    X = pd.DataFrame({"days": [*range(20), *[999] * 80]})
    made = terms.as_terms(terms.step_factors(0, 500))
    layer = Layer(np.arange(2), made, np.array([[0.0], [-2.0]]), np.zeros(2), np.zeros(2))
    model = model_of(X, np.arange(100) % 2, Network.from_layers([layer], np.zeros((0, 2)), True))
    assert "   days  for 1  50% from 0 to 19, 12% if 999" in outline(model._fitted, None, 1, 0)


def test_a_term_that_few_rows_have_is_not_among_the_strongest(model_of):
    X = pd.DataFrame({"rare": np.arange(1000.0), "common": np.arange(1000.0) % 100})
    made = terms.as_terms(terms.step_factors([0, 1], [990, 50]))
    layer = Layer(np.arange(2), made, np.array([[0.0, 0.0], [3.0, 1.0]]), np.zeros(2), np.zeros(2))
    model = model_of(X, np.arange(1000) % 2, Network.from_layers([layer], np.zeros((0, 2)), True))
    branches = Branches(model._fitted, 0, 1)
    assert branches.leading_terms(0, 1) == ([("common > 50", 1.0, "1")], 2)
    assert [text[0] for text in diagram.lay_out(branches)[0].texts[2:]] == ["common", "rare"]


@pytest.mark.parametrize("limit", [1, 20, 3000])
def test_every_node_is_shown_or_counted(random_model, limit):
    model, _, _ = random_model(0, 4, n_nodes=1500 if limit < 100 else 60)
    text = "\n".join(outline(model._fitted, None, limit, 2))
    shown = len(re.findall(r"node \d+[:,]", text))
    hidden = sum(int(n.replace(",", "")) for n in re.findall(r"([\d,]+) more node", text))
    assert (shown, shown + hidden) == (min(limit, model.n_nodes_), model.n_nodes_)


@pytest.mark.parametrize("seed", range(5))
def test_neither_cards_nor_the_links_of_two_parents_overlap(random_model, seed):
    model, _, _ = random_model(seed, 5, n_nodes=80)
    cards = diagram.lay_out(Branches(model._fitted, 0, 80))
    assert len({(card.x, card.y) for card in cards}) == 80
    owners = {}
    for start, *_, end in (card.link for card in cards[1:]):
        for y in range(start[1], end[1] + 1, diagram.DOWN):
            assert owners.setdefault((start[0], y), start) == start


def test_a_notebook_shows_the_network_with_its_text_as_text(random_model, awkward):
    model, _, _ = random_model(0, n_nodes=12)
    html = notebook_html(model._fitted)
    assert model._repr_mimebundle_()["text/html"].endswith(html)
    assert model._repr_html_().endswith(html)
    page = ElementTree.fromstring(html)
    assert len(page.findall(".//g")) == 12
    assert all(name in "".join(page.itertext()) for name in awkward)
    assert "data-node" not in UpstartClassifier()._repr_html_()
    with config_context(display="text"):
        assert list(model._repr_mimebundle_()) == ["text/plain"]
