"""Records of every kind, drawn at random, and tables that suit them."""

import numpy as np
import pandas as pd

from upstartnet import UpstartClassifier
from upstartnet.fitted import Fitted
from upstartnet.model.axis import DIFFERENCE, HOUR, MONTH, RATIO, WEEKDAY, Axis, Quantity
from upstartnet.model.effect import Effect
from upstartnet.model.layers import INPUT, NUMBER, Layer, LayerNetwork
from upstartnet.model.link import Link
from upstartnet.model.network import Network, Node
from upstartnet.model.routers import ABOVE, LEVEL, MISSING, ScoreSide, Test, TopClass, plain_router
from upstartnet.model.tree import TEST, Tree
from upstartnet.model.wiring import Wiring
from upstartnet.table.column import Column
from upstartnet.table.schema import Schema

LEVELS = "level 0", "level 1", "level 2"
COLUMNS = (
    Column("x0", "number", holds="numbers"),
    Column("x1", "ignored"),
    Column("x2", "category", LEVELS),
    Column("x3", "date", holds="dates"),
    Column("x4", "number", holds="numbers"),
)
POINTS = np.arange(-8, 9) / 4  # Cells, knots and thresholds share these, so that they often meet.
DATE_PARTS = {HOUR: np.arange(24.0), WEEKDAY: np.arange(7.0), MONTH: np.arange(1.0, 13)}


def model_of(networks, n_classes=2, columns=COLUMNS, **fields):
    """An estimator that holds just the record. With no classes, it is a regression."""
    classes = np.array([f"class {k:03}" for k in range(n_classes)])
    votes = np.arange(1, len(networks) + 1) / sum(range(len(networks) + 1))
    fields.setdefault("loss", "log_loss" if n_classes else "squared_error")
    schema, importances = Schema(tuple(columns), True), np.zeros(len(columns))
    model = UpstartClassifier()
    model._adopt(Fitted(schema, classes, tuple(networks), votes, None, importances, "", **fields))
    return model


def random_frame(rng, n_rows=200):
    def numbers():
        is_point = rng.random(n_rows) < 0.4
        return np.where(is_point, rng.choice(POINTS, n_rows), 2 * rng.normal(size=n_rows))

    seconds = rng.integers(-(10**6), 10**6, n_rows) * 3600 - rng.choice([0, 1, 0.5, 999], n_rows)
    dates = pd.to_datetime(seconds * 1000, unit="ms")
    levels = rng.choice([*LEVELS, "unseen"], n_rows)
    X = pd.DataFrame({"x0": numbers(), "x1": 0.0, "x2": levels, "x3": dates, "x4": numbers()})
    return X.mask(rng.random(X.shape) < 0.1)


def random_wiring(rng, n_branches, is_chain=False):
    consultants, free = np.full(sum(n_branches), -1), []
    for node, first in enumerate(np.cumsum([0, *n_branches[:-1]])):
        if node:
            consultants[free.pop(rng.integers(len(free)))] = node
        free = ([] if is_chain else free) + list(range(first, first + n_branches[node]))
    rows = np.ones(len(consultants))
    return Wiring(np.array(n_branches), consultants, rows, 0 * rows)


def random_test(rng):
    column, flags = int(rng.choice([0, 2, 4])), (rng.random(2) < 0.3).tolist()
    kind = int(rng.choice([ABOVE, LEVEL, MISSING], p=[0.6, 0.3, 0.1]))
    value = rng.integers(len(LEVELS) + 1) if column == 2 else rng.choice(POINTS)
    return Test(column, kind, float(value), *flags)


def random_axis(rng):
    kinds = [(0,), (4,), (2,), (0, DIFFERENCE, 4), (0, RATIO, 4), *((3, p) for p in DATE_PARTS)]
    quantity = Quantity(*kinds[rng.integers(len(kinds))])
    if quantity.column == 2:
        return Axis(quantity, np.zeros(1), np.flatnonzero(rng.random(4) < 0.7).astype(float))
    points = DATE_PARTS.get(quantity.source, POINTS)
    knots = np.unique(rng.choice(points, rng.integers(1, 6)))
    codes = np.unique(rng.choice(points, rng.integers(3)))
    if len(knots) > 1 and quantity.source != RATIO and rng.random() < 0.3:
        return Axis(quantity, knots, codes, runs_on=True)
    return Axis(quantity, knots.repeat(rng.integers(1, 3, len(knots))), codes)


def random_effect(rng, n_outputs, *axes):
    axes = axes or tuple(random_axis(rng) for _ in range(rng.integers(1, 3)))
    shape = *(axis.n_slots for axis in axes), n_outputs
    return Effect(axes, 0.3 * rng.normal(size=shape) * (rng.random(shape) < 0.8))


def random_network(rng, link, n_outputs=1, n_nodes=4, n_effects=5, is_chain=False):
    def router():
        if rng.random() < 0.4:
            return random_test(rng)
        if n_outputs == 1:
            return ScoreSide(rng.normal() / 4)
        classes = np.sort(rng.choice(n_outputs, rng.integers(2, n_outputs + 1), replace=False))
        return TopClass(tuple(classes.tolist()), tuple(rng.normal(size=len(classes)) / 4))

    routers, nodes = [router() for _ in range(n_nodes)], []
    wiring = random_wiring(rng, [router.n_branches for router in routers], is_chain)
    for index, router in enumerate(routers):
        drawn = [random_effect(rng, n_outputs) for _ in range(n_effects * (index != 2))]
        effects = tuple({effect.quantities: effect for effect in drawn}.values())
        consultants = tuple(wiring.consultants[wiring.branches_of(index)].tolist())
        counts = (1.0,) * router.n_branches
        nodes.append(Node(rng.normal(size=n_outputs), effects, router, consultants, counts, counts))
    return Network(tuple(nodes), link)


def one_node(effects, link=None, bias=(0.0,)):
    router = plain_router(len(bias))
    ends, counts = (-1,) * router.n_branches, (1.0,) * router.n_branches
    node = Node(np.array(bias), tuple(effects), router, ends, counts, counts)
    return Network((node,), link or Link("logit"))


def random_tree(rng, n_outputs, n_nodes, most_tests=1):
    """Of probabilities or, with one output, of amounts. With no tests at most, a lone root."""
    sizes = rng.integers(min(most_tests, 1), most_tests + 1, n_nodes)
    firsts, tests = np.cumsum([0, *sizes]), np.zeros(sizes.sum(), TEST)
    for place in range(len(tests)):
        test = random_test(rng)
        is_alternative = place not in firsts and rng.random() < 0.5
        flags = test.gap_passes, test.negated, is_alternative
        tests[place] = test.column, test.kind, *flags, test.value
    values = rng.dirichlet(np.ones(n_outputs), 2 * n_nodes)
    if n_outputs == 1:
        values = rng.normal(size=values.shape) / 10
    return Tree(random_wiring(rng, [2] * n_nodes), firsts, tests, values)


def random_layers(rng, n_classes, n_nodes, most_inputs=6):
    layers = []
    for _ in range(n_nodes):
        labels = np.sort(rng.choice(n_classes, rng.integers(2, n_classes + 1), replace=False))
        inputs = np.zeros(rng.integers(most_inputs + 1), INPUT)
        for place in range(len(inputs)):
            test = random_test(rng)
            kind = NUMBER if test.column != 2 and rng.random() < 0.6 else test.kind
            bounds = rng.choice([-1.5, -np.inf]), rng.choice([1.0, np.inf])
            inputs[place] = kind, test.column, test.value, rng.normal(), *bounds, rng.random()
        weights = rng.normal(size=(len(labels), len(inputs)))
        layers.append(Layer(labels, inputs, weights, rng.normal(size=len(labels))))
    wiring = random_wiring(rng, [len(layer.labels) for layer in layers])
    return LayerNetwork(wiring, tuple(layers), rng.dirichlet(np.ones(n_classes), len(wiring.rows)))
