"""The compiled walk through the paper's layers ends where the plain one does."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from upstartnet import UpstartClassifier
from upstartnet.compiling import Kernel
from upstartnet.model.layers import input_values


@pytest.mark.parametrize("unit", ["ltu", "sa"])
@pytest.mark.parametrize("n_classes", [2, 5])
def test_the_kernels_give_the_bits_of_numpy(monkeypatch, unit, n_classes):
    rng = np.random.default_rng(n_classes)
    X = pd.DataFrame(rng.normal(size=(300, 4)) * [1, 1e-6, 1e6, 1] + [0, 0, 0, 1.7e9])
    X[4] = rng.choice(["a", "b", "c", None], 300)
    fitted = UpstartClassifier(unit, prune=False).fit(X, rng.integers(n_classes, size=300))._fitted
    (network,), matrix = fitted.networks, fitted.schema.encode(X).copy()
    matrix[rng.integers(300, size=90), rng.integers(4, size=90)] = [np.nan, 1e300, -1e20] * 30
    rows, inputs = rng.permutation(300), np.concatenate([node.inputs for node in network.layers])

    def results(compiled):
        monkeypatch.setattr(Kernel, "pays_for", lambda kernel, n_rows: compiled)
        winners = network.layers[0].winners(matrix, rows)
        return network.ends(matrix), winners, input_values(matrix, rows, inputs)

    for plain, compiled in zip(results(False), results(True), strict=True):
        assert_array_equal(plain, compiled)
        assert len(np.unique(plain)) > 1
