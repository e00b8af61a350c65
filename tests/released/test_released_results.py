from pathlib import Path

import numpy as np
import pinned
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import upstartnet

FOLDER = Path(__file__).parent / "e5efa3a"
EXPECTED = dict(np.load(FOLDER / "predictions.npz"))


@pytest.mark.parametrize("name", pinned.STORED)
def test_a_released_file_predicts_as_it_did_and_can_be_saved_again(name, tmp_path):
    X, _ = pinned.customers(60, 1)
    model = upstartnet.load(FOLDER / f"{name}.upstart")
    assert_allclose(model.predict_proba(X), EXPECTED[name], atol=1e-12)
    assert len(model.explain(X)) == 60
    model.save(tmp_path / "again")
    assert_array_equal(upstartnet.load(tmp_path / "again").predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("table", pinned.NUMERIC_TABLES)
@pytest.mark.parametrize("unit", ["ltu", "sa"])
def test_the_papers_unpruned_networks_are_unchanged(unit, table):
    assert_allclose(pinned.paper_predictions(unit, table), EXPECTED[f"{unit}-{table}"], atol=1e-9)


@pytest.mark.parametrize("unit", pinned.FREAN_UNITS)
def test_freans_networks_are_unchanged(unit):
    assert_array_equal(pinned.frean_predictions(unit), EXPECTED[unit])
