"""What tests of several areas share."""

import os
import shutil
from dataclasses import replace

import numpy as np
import pytest

from upstartnet.network import terms
from upstartnet.network.layer import Layer
from upstartnet.network.record import Network
from upstartnet.network.tables import (
    CELL,
    DIFFERENCE,
    HOUR,
    MONTH,
    RATIO,
    WEEKDAY,
    Axis,
    Quantity,
    Table,
)


def unavailable(reason):
    """Skip, except in CI, where every test must run."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def need_program(name, path=None):
    return shutil.which(name, path=path) or unavailable(f"{name} is not installed")


def random_factor(rng, n_codes):
    column = rng.choice(np.flatnonzero(np.asarray(n_codes) >= 0))
    if rng.random() < 0.1:
        return terms.missing_factors(column)
    if n_codes[column] > 0:
        return terms.level_factors(column, rng.integers(n_codes[column]))
    knot = rng.normal()
    return [
        terms.column_factors(column, knot, 0.5 + rng.random()),
        terms.column_factors(column, knot, 1.0, knot - 1, knot + 2),
        terms.ramp_factors(column, knot, knot + 0.1 + rng.random(), rng.random()),
        terms.step_factors(column, knot, rng.integers(2)),
    ][rng.integers(4)]


def random_layer(rng, n_codes, n_classes, n_terms):
    labels = np.sort(rng.choice(n_classes, rng.integers(2, n_classes + 1), replace=False))
    made = np.zeros((n_terms, 2), terms.FACTOR)
    for term in made:
        for side in range(rng.integers(1, 3)):
            term[side] = random_factor(rng, n_codes)[0]
    shape = len(labels), n_terms
    weights = rng.normal(size=shape) * (rng.random(shape) < 0.7)
    return Layer(labels, made, weights, rng.normal(size=len(labels)), rng.normal(size=len(labels)))


def random_axis(rng, n_codes, dates=()):
    column = int(rng.choice(np.flatnonzero(np.asarray(n_codes) >= 0)))
    if n_codes[column] > 0:
        codes = np.arange(n_codes[column] - 1.0)
        quantity, knots, exact = Quantity(column), np.zeros(1), codes[rng.random(len(codes)) < 0.8]
    elif column in dates and rng.random() < 0.7:
        source = int(rng.choice([HOUR, WEEKDAY, MONTH]))
        knots = {HOUR: np.arange(24.0), WEEKDAY: np.arange(7.0), MONTH: np.arange(1.0, 13)}[source]
        quantity, exact = Quantity(column, source), np.zeros(0)
    else:
        others = [c for c in np.flatnonzero(np.asarray(n_codes) == 0).tolist() if c != column]
        source = int(rng.choice([CELL, CELL, DIFFERENCE, RATIO])) if others else CELL
        quantity = Quantity(column, source, -1 if source == CELL else int(rng.choice(others)))
        knots = np.unique(rng.normal(size=rng.integers(1, 7)).round(1))
        knots = np.repeat(knots, 1 + (rng.random(len(knots)) < 0.3))
        exact = np.unique(rng.normal(size=rng.integers(4)).round(1) + 0.0)
    return Axis(quantity, knots, exact, rng.dirichlet(np.ones(len(knots) + len(exact) + 1)))


def with_random_tables(rng, layer, n_codes, dates=()):
    """`layer` with curves, levels and grids, and perhaps a test."""
    made = {}
    for n_axes in rng.integers(1, 3, size=rng.integers(1, 6)):
        axes = tuple(random_axis(rng, n_codes, dates) for _ in range(n_axes))
        values = rng.normal(size=(len(layer.labels), *(axis.n_slots for axis in axes)))
        values[0] *= rng.integers(2)
        quantities = frozenset(axis.quantity for axis in axes)
        if len(quantities) == n_axes:
            made[quantities] = Table(axes, values)
    test = random_factor(rng, n_codes)
    is_test = test["kind"][0] in (terms.STEP, terms.LEVEL, terms.MISSING)
    return replace(layer, tables=tuple(made.values()), test=test if is_test else None)


def random_network(
    rng,
    n_codes,
    n_classes=3,
    n_nodes=6,
    cumulative=True,
    most_terms=8,
    chain=False,
    tables=False,
    dates=(),
):
    """A valid network with every kind of term; a `chain` has depth `n_nodes - 1`.

    With `tables`, it has every kind of table too, over the calendar for the columns in `dates`.
    """
    sizes = rng.integers(most_terms + 1, size=n_nodes)
    layers = [random_layer(rng, n_codes, n_classes, size) for size in sizes]
    if tables:
        layers = [with_random_tables(rng, layer, n_codes, dates) for layer in layers]
    starts = np.cumsum([0, *(len(layer.labels) for layer in layers)])
    consultants = np.full(starts[-1], -1)
    for node in range(1, n_nodes):
        free = np.arange(starts[node - 1] if chain else 0, starts[node])
        for tested in (n for n in range(node) if layers[n].test is not None):
            free = free[(free < starts[tested] + 2) | (free >= starts[tested + 1])]
        caller = rng.choice(free[consultants[free] < 0])
        consultants[caller] = node
        if chain:  # Most rows go on down.
            layers[node - 1].lean[caller - starts[node - 1]] += 100
    answers = rng.dirichlet(np.ones(n_classes), 0 if cumulative else starts[-1])
    rows = rng.integers(10, 100, starts[-1])
    network = Network.from_layers(
        layers,
        answers,
        cumulative,
        consultant=consultants,
        answer=-1 if cumulative else np.arange(starts[-1]),
        rows=rows,
        errors=rows // 5,
    )
    return replace(network, floor=0.03 if cumulative else 0.0)


def random_matrix(rng, n_codes, n_rows, gaps=0.1):
    """Encoded rows that suit `random_network`."""
    cells = [rng.integers(n, size=n_rows) if n > 0 else rng.normal(size=n_rows) for n in n_codes]
    matrix = np.column_stack(cells).astype(float)
    matrix[::3] = matrix[::3].round(1) + 0.0  # These meet knots and exact values.
    matrix[rng.random(matrix.shape) < gaps] = np.nan
    return matrix
