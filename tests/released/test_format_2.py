import json
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from engines import arrow_of
from numpy.testing import assert_allclose
from pinned import customers
from pinned_format_2 import answers_of, new_rows

import upstartnet
from upstartnet.export import checking, planned, to_sql

FOLDER = Path(__file__).parent / "format-2"
EXPECTED = dict(np.load(FOLDER / "answers.npz"))


@pytest.fixture(params=sorted({key.partition(":")[0] for key in EXPECTED}))
def name(request):
    return request.param


def test_a_file_answers_as_it_did_also_when_saved_again(name, tmp_path):
    upstartnet.load(FOLDER / f"{name}.upstart").save(tmp_path / "again")
    assert json.loads(ZipFile(tmp_path / "again").read("header.json"))["version"] == 3
    for path in (FOLDER / f"{name}.upstart", tmp_path / "again"):
        answers = answers_of(upstartnet.load(path))
        for key in (key for key in EXPECTED if key.startswith(f"{name}:")):
            assert_allclose(
                answers[key.partition(": ")[2]], EXPECTED[key], 1e-9, 1e-12, err_msg=key
            )


def test_a_file_explains(name):
    model, X = upstartnet.load(FOLDER / f"{name}.upstart"), new_rows()
    assert len(model.explain(X)) == len(X)
    assert model.effects()["importance"].sum() == pytest.approx(1)
    assert "term_price" not in getattr(model, "settings_", {})


@pytest.mark.parametrize("name", ["linear", "classifier", "regressor"])
def test_folded_effects_average_about_zero_over_the_training_rows(name):
    fitted = upstartnet.load(FOLDER / f"{name}.upstart")._fitted
    matrix = fitted.schema.encode(customers(1500, 0)[0])
    effects = fitted.networks[0].nodes[0].effects
    # A file does not tell how a pair's columns varied together.
    scores = [effect.scores(matrix) for effect in effects if len(effect.axes) == 1]
    assert np.abs(np.mean(scores, axis=1)).max() < 0.01 * sum(scores).std()


def test_a_file_exports(name):
    model, X = upstartnet.load(FOLDER / f"{name}.upstart"), new_rows()
    query = to_sql(model, "data", "sqlite")
    assert checking.check_sql(planned(model), X, query, "sqlite", arrow_of(X)).passes
