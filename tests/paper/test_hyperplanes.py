import numpy as np
import pytest

from upstartnet import UpstartClassifier
from upstartnet.network.hyperplanes import Hyperplanes


def network_for(X, y, unit="ltu"):
    return UpstartClassifier(unit, prune=False).fit(X, y)._fitted.networks[0]


@pytest.mark.parametrize("n_classes", [2, 3, 7])
def test_the_short_cut_ends_where_the_exact_kernels_do(n_classes):
    rng = np.random.default_rng(n_classes)
    X = rng.normal(size=(3000, 5)) * [1, 1e-6, 1e6, 1, 0] + [0, 0, 0, 1.7e9, 0]
    network = network_for(X[:500], rng.integers(n_classes, size=500))
    X[rng.integers(3000, size=90), rng.integers(5, size=90)] = [np.nan, 1e300, -1e20] * 30
    assert 0.9 < np.mean(Hyperplanes.of(network).route(X) >= 0) < 1
    np.testing.assert_array_equal(network.descend(X)[1], network._descend_exactly(X)[1])


def test_rows_within_rounding_of_a_boundary_are_left_to_the_exact_kernels():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 9))
    X[:, 0] += 5 * np.sign(X[:, 0])
    network = network_for(X, X[:, 0] > 0)
    root = network.layer(0)
    slope = root.weights[1, 0] * root.terms["slope"][0, 0]
    X[:, 0] -= root.scores(X, np.arange(len(X)))[:, 1] / slope
    assert (Hyperplanes.of(network).route(X) == -1).mean() > 0.9
    np.testing.assert_array_equal(network.descend(X)[1], network._descend_exactly(X)[1])


def test_other_networks_have_no_short_cut():
    X = np.arange(10.0)[:, None]
    assert Hyperplanes.of(network_for(X, X[:, 0] > 4, "sa")) is None
