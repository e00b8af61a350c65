"""Models put together by hand, and tables that suit them."""

from dataclasses import replace

import numpy as np
import pandas as pd
from support import random_matrix

from upstartnet import UpstartClassifier
from upstartnet.fitted import Fitted
from upstartnet.network import terms
from upstartnet.network.layer import Layer
from upstartnet.network.record import Network
from upstartnet.network.tables import Table
from upstartnet.table.column import Column
from upstartnet.table.schema import Schema

N_CODES = [0, -1, 4, 0, 0, 3]


def model_of(networks, n_codes, dates=(), **fields):
    kinds = {0: "number", -1: "ignored"}
    columns = tuple(
        Column(f"x{i}", "date" if i in dates else kinds[n], holds="numbers")
        if n <= 0
        else Column(f"x{i}", "category", tuple(f"level {code}" for code in range(n - 1)))
        for i, n in enumerate(n_codes)
    )
    classes = np.array([f"class {k:03}" for k in range(networks[0].n_classes)])
    votes = np.arange(1, len(networks) + 1) / sum(range(len(networks) + 1))
    model = UpstartClassifier()
    schema, importances = Schema(columns, True), np.zeros(len(columns))
    model._adopt(Fitted(schema, classes, tuple(networks), votes, None, importances, "", **fields))
    return model


def frame_of(matrix, n_codes):
    frame = pd.DataFrame(matrix).add_prefix("x")
    for name in frame.columns[np.array(n_codes) > 0]:
        frame[name] = frame[name].map("level {:.0f}".format, na_action="ignore")
    return frame


def random_frame(rng, n_codes=N_CODES, n_rows=200):
    return frame_of(random_matrix(rng, n_codes, n_rows), n_codes)


def tree_of(layers, consultants, answers):
    ends = np.arange(len(answers))
    return Network.from_layers(layers, answers, False, consultant=consultants, answer=ends)


def random_tree(rng, n_codes, n_classes, n_nodes):
    """One test a node, or sometimes none."""
    layers, consultants, free = [], np.full(2 * n_nodes, -1), []
    for node in range(n_nodes):
        column, n_terms = rng.choice(np.flatnonzero(np.array(n_codes) >= 0)), rng.random() < 0.97
        if rng.random() < 0.05:
            factor = terms.missing_factors(column)
        elif n_codes[column]:
            factor = terms.level_factors(column, rng.integers(n_codes[column]))
        else:
            factor = terms.step_factors(column, rng.normal(), rng.integers(3) / 2)
        weights = np.array([[0.0], [1.0]])[:, : int(n_terms)]
        test = terms.as_terms(factor)[: int(n_terms)]
        layers.append(Layer(np.arange(2), test, weights, np.array([0.5, 0]), np.zeros(2)))
        if node:
            consultants[free.pop(rng.integers(len(free)))] = node
        free += [2 * node, 2 * node + 1]
    return tree_of(layers, consultants, rng.dirichlet(np.ones(n_classes), 2 * n_nodes))


def root_of(factors, weights, bias):
    n_classes = len(bias)
    made = terms.as_terms(*factors)
    layer = Layer(np.arange(n_classes), made, np.array(weights), bias, np.zeros(n_classes))
    return Network.from_layers([layer], np.empty((0, n_classes)), True)


def of_tables(*tables, bias=0.0):
    """A root for two classes, from the axes and the second class's values of each table."""
    made = tuple(Table(axes, np.stack([0.0 * values, values])) for axes, values in tables)
    no_terms = np.zeros((0, 2), terms.FACTOR)
    layer = Layer(
        np.arange(2), no_terms, np.zeros((2, 0)), np.array([0, bias]), np.zeros(2), tables=made
    )
    return Network.from_layers([layer], np.empty((0, 2)), True)


def dated_frame(rng, n_rows=200):
    X = random_frame(rng, n_rows=n_rows)
    seconds = rng.integers(-(10**6), 10**6, n_rows) * 3600 - rng.choice([0, 1, 0.5, 999], n_rows)
    return X.assign(x3=pd.to_datetime(seconds * 1000, unit="ms").where(X.x3.notna()))


def corrections_of(rng, count, n_classes, n_nodes, idle_class=None):
    trees = [random_tree(rng, N_CODES, n_classes, n_nodes) for _ in range(count)]
    scales = np.where(np.arange(n_classes) == idle_class, 0, 0.1)
    return tuple(replace(t, answers=rng.normal(size=t.answers.shape) * scales) for t in trees)
