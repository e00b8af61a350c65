"""Figure 3 of the paper and its two units, written out literally and slowly.

A unit takes a node's numeric rows, labels and weights, and returns a function that names classes.
"""

from fractions import Fraction
from itertools import pairwise

import numpy as np


def upstart(X, y, weights, unit, max_depth, min_errors, depth=0):
    """A node, and a dict of its consultants by class."""
    node, consultants = unit(X, y, weights), {}
    if depth < max_depth:
        for label in np.unique(y):
            given = node(X) == label
            if weights[given & (y != label)].sum() > min_errors and not given.all():
                part = X[given], y[given], weights[given]
                consultants[label] = upstart(*part, unit, max_depth, min_errors, depth + 1)
    return node, consultants


def classify(network, row):
    node, consultants = network
    label = node(row[None])[0]
    return classify(consultants[label], row) if label in consultants else label


def count_nodes(network):
    return 1 + sum(map(count_nodes, network[1].values()))


def threshold_unit(X, y, weights, seed):
    classes, n_rows = np.unique(y), len(y)
    varying = np.ptp(X, axis=0) > 0
    mean = np.average(X, axis=0, weights=weights)
    spread = np.sqrt(np.average((X - mean) ** 2, axis=0, weights=weights))

    def standardised(rows):
        return np.column_stack([(rows - mean)[:, varying] / spread[varying], np.ones(len(rows))])

    def merit(layer):
        right = classes[np.argmax(Z @ layer.T, axis=1)] == y
        accuracies = [np.average(right[y == c], weights=weights[y == c]) for c in classes]
        found = [accuracy for accuracy in accuracies if accuracy > 0]
        return len(found), round(np.prod(found) ** (1 / len(found)), 11)

    Z, roots = standardised(X), np.sqrt(weights)[:, None]
    targets = np.where(y[:, None] == classes, 1.0, -1.0)
    layer = (np.linalg.pinv(Z * roots, rcond=1e-9) @ (targets * roots)).T
    best, best_merit = layer.copy(), merit(layer)
    checkpoints = [point * n_rows // 32 for point in range(1, 33)]
    for seen, row in enumerate(np.random.default_rng(seed).permutation(n_rows), 1):
        balance = weights[row] * n_rows / (len(classes) * weights[y == y[row]].sum())
        for neuron, target in zip(layer, targets[row], strict=True):
            if (neuron @ Z[row] > 0) != (target > 0):
                neuron += 0.1 * balance * target * Z[row] / (Z[row] @ Z[row])
        if (n_rows <= 1000 or seen in checkpoints) and merit(layer) > best_merit:
            best, best_merit = layer.copy(), merit(layer)
    return lambda rows: classes[np.argmax(standardised(rows) @ best.T, axis=1)]


def single_attribute_unit(X, y, weights):
    """In exact arithmetic, for whole weights."""
    classes = np.unique(y)

    def holds(rule, rows):
        column, threshold, above = rule
        return (rows[:, column] > threshold) == above

    def share(part, whole):
        return Fraction(int(weights[part & whole].sum()), int(weights[whole].sum()))

    def best_rule(own):
        return max(tests, key=lambda t: share(holds(t, X), own) * share(~holds(t, X), ~own))

    tests = [
        (column, low / 2 + high / 2, above)
        for column in range(X.shape[1])
        for low, high in pairwise(np.unique(X[:, column]))
        for above in (True, False)
    ]
    ruled = classes[len(classes) <= 2 :] if tests else []
    rules = {label: best_rule(y == label) for label in ruled}
    by_precision = sorted(rules, key=lambda label: -share(y == label, holds(rules[label], X)))

    def name(rows, otherwise):
        named = np.full(len(rows), otherwise)
        for label in reversed(by_precision):
            named[holds(rules[label], rows)] = label
        return named

    left = name(X, -1) == -1
    left |= not left.any()
    by_claim = sorted(classes, key=lambda label: -share(y == label, left))
    otherwise = next((c for c in by_claim if not rules or np.ptp(name(X, c)) > 0), classes[0])
    return lambda rows: name(rows, otherwise)
