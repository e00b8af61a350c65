from pathlib import Path

import numpy as np
import pytest
from engines import arrow_of
from numpy.testing import assert_allclose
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
    for path in (FOLDER / f"{name}.upstart", tmp_path / "again"):
        answers = answers_of(upstartnet.load(path))
        for key in (key for key in EXPECTED if key.startswith(f"{name}:")):
            assert_allclose(answers[key.partition(": ")[2]], EXPECTED[key], 1e-12, err_msg=key)


def test_a_file_explains_and_exports(name):
    model, X = upstartnet.load(FOLDER / f"{name}.upstart"), new_rows()
    assert len(model.explain(X)) == len(X)
    query = to_sql(model, "data", "sqlite")
    assert checking.check_sql(planned(model), X, query, "sqlite", arrow_of(X)).passes
