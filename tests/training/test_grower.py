from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from upstartnet.training.grower import NodeFit, NodeLearner, grow
from upstartnet.training.rows import ScoredSample


class Digits(NodeLearner):
    """Branches on the next digit, in base 3, of a row's number, and counts visits in its scores."""

    def fit_node(self, sample, depth, parent):
        assert (sample.scores == depth).all()
        assert set(sample.rows) < set(parent) if depth else parent is None
        if len(sample) % 7 == 0:
            return None
        onward = replace(sample, scores=sample.scores + 1)
        errors, is_final = sample.labels * sample.weights, len(sample) % 5 == 0
        return NodeFit(tuple(sample.rows), 3, sample.rows // 3**depth % 3, errors, onward, is_final)


def by_recursion(rows, errors, max_depth, min_errors, path=()):
    if len(rows) % 7 == 0:
        return {}
    nodes = {path: tuple(rows)}
    for branch in range(3 if len(path) < max_depth and len(rows) % 5 else 0):
        own = rows[rows // 3 ** len(path) % 3 == branch]
        if errors[own].sum() > min_errors and len(own) < len(rows):
            nodes |= by_recursion(own, errors, max_depth, min_errors, (*path, branch))
    return nodes


@pytest.mark.parametrize("seed", range(20))
def test_growth_by_levels_equals_growth_by_recursion(seed):
    rng = np.random.default_rng(seed)
    rows, errors = rng.permutation(500)[: rng.integers(100, 300)], rng.random(500) < 0.4
    ones, limits = np.ones(len(rows)), (rng.choice([0, 2, 9]), rng.choice([0, 2]))
    tree = grow(Digits(), ScoredSample(rows, errors[rows], ones, 0 * ones), *limits)
    paths = [()]
    for parent, caller in zip(tree.parents[1:], tree.callers[1:], strict=True):
        paths.append((*paths[parent], caller % 3))
    assert dict(zip(paths, tree.nodes, strict=False)) == by_recursion(rows, errors, *limits)
    assert_array_equal(np.flatnonzero(tree.consultants >= 0), tree.callers[1:])
