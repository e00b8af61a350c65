import json
import pickle
import zipfile
from contextlib import suppress
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import random_matrix, random_network

import upstartnet
from upstartnet.errors import InputError
from upstartnet.fitted import RANGES, Fitted
from upstartnet.model_file.archive import read_archive, write_archive
from upstartnet.model_file.contents import COMMITTEE, REGRESSOR, SavedModel, read_model, write_model
from upstartnet.model.scale import Scale
from upstartnet.network.spread import SHARES, Spread
from upstartnet.table.dialect import Dialect
from upstartnet.table.schema import Column, Schema

GOLDEN = Path(__file__).parent / "golden"
SCHEMA = Schema(
    (
        Column("größe", "number", low=-3.0, high=3.0, gaps=0.1, holds="numbers"),
        Column("ticket", "ignored", reason="identifier"),
        Column("job", "category", ("1", "clerk", "cook"), shares=(0.2, 0.5, 0.3, 0.0)),
        Column("member", "category", ("False", "True"), holds="booleans", shares=(0.6, 0.4, 0.0)),
        Column("since", "date", low=-5.0, high=5.0, day_first=True),
    ),
    named=True,
    dialect=Dialect(("-999",), ";", ","),
)
MATRIX = random_matrix(np.random.default_rng(0), SCHEMA.n_codes, 40)


def made_up_model(cumulative=True, classes=("maybe", "no", "yes"), **parameters):
    network = random_network(
        np.random.default_rng(3), SCHEMA.n_codes, cumulative=cumulative, tables=cumulative
    )
    importances = np.array([0.4, 0, 0.3, 0.2, 0.1])
    model = upstartnet.UpstartClassifier(**parameters)
    model._adopt(
        Fitted(SCHEMA, np.asarray(classes), (network,), np.ones(1), "y", importances, "0f")
    )
    model.settings_ = {"unit": "curved", "ridge": np.float64(3), "reach": np.inf, "knots": (1, 2)}
    model.pruning_path_ = pd.DataFrame({"nodes": [1, 6], "error": [0.25, np.nan]})
    return model


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "model.upstart"
    made_up_model(cumulative=False, class_weight={"no": 2}).save(path)
    return path


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite(path, members, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def is_refused(path):
    """Otherwise the model must give an answer for each row."""
    try:
        fitted = upstartnet.load(path)._fitted
    except InputError:
        return True
    assert fitted.probabilities(MATRIX).shape == (len(MATRIX), 3)
    return False


@pytest.mark.parametrize("cumulative", [True, False])
def test_a_loaded_model_is_the_saved_one(path, cumulative):
    model = made_up_model(cumulative, max_depth=np.int64(4), class_weight={1: np.float32(2)})
    model.save(path)
    loaded, first_bytes = upstartnet.load(path), path.read_bytes()
    assert_array_equal(loaded.predict_proba(MATRIX), model.predict_proba(MATRIX))
    assert_array_equal(loaded.feature_importances_, model.feature_importances_)
    assert (loaded.get_params(), loaded.settings_) == (model.get_params(), model.settings_)
    assert (loaded._fitted.schema, loaded._fitted.target) == (SCHEMA, "y")
    pd.testing.assert_frame_equal(loaded.pruning_path_, model.pruning_path_)
    loaded.save(path)
    assert path.read_bytes() == first_bytes


def test_a_scale_and_constraints_are_kept(path):
    network = random_network(np.random.default_rng(0), SCHEMA.n_codes, 2, 1, cumulative=True)
    fitted = replace(
        made_up_model()._fitted, classes=np.array(["bad", "good"]), networks=(network,)
    )
    fitted = replace(
        fitted, positive=0, scale=Scale(0, 500.0, 30.0), constraints=("No columns act together.",)
    )
    write_model(path, SavedModel("UpstartClassifier", {}, fitted))
    loaded = read_model(path).fitted
    assert (loaded.scale, loaded.constraints) == (fitted.scale, fitted.constraints)
    assert loaded.scale.points(np.array([[0, 1.0], [2.01, 0]])).tolist() == [530, 440]
    with pytest.raises(InputError, match="scale is malformed"):
        write_model(path, SavedModel(COMMITTEE, {}, replace(fitted, scale=Scale(2, 0.0, 1.0))))


def test_a_regression_keeps_its_loss_and_its_spread(path):
    rng = np.random.default_rng(0)
    network, sizes = (random_network(rng, n, 2) for n in (SCHEMA.n_codes, [*SCHEMA.n_codes, 0]))
    spread = Spread(sizes, SHARES - 0.4, never_negative=True)
    fitted = replace(made_up_model()._fitted, classes=np.array(RANGES), networks=(network,))
    fitted = replace(fitted, loss="gamma", spread=spread)
    write_model(path, SavedModel(REGRESSOR, {}, fitted))
    loaded, predictions = read_model(path).fitted, fitted.predictions(MATRIX)
    assert_array_equal(loaded.predictions(MATRIX), predictions)
    assert_array_equal(*(s.bounds(MATRIX, predictions, 0.8) for s in (loaded.spread, spread)))
    for fault, changes in {
        "loss is unknown": {"loss": "huber"},
        "a quantile is wrong": {"spread": replace(spread, quantiles=-SHARES)},
        "unknown kind": {"loss": "log_loss"},
    }.items():
        with pytest.raises(InputError, match=fault):
            write_model(path, SavedModel(REGRESSOR, {}, replace(fitted, **changes)))


def test_a_committee_is_kept_whole(path):
    one, other = (made_up_model(cumulative)._fitted for cumulative in (True, False))
    both = replace(one, networks=one.networks + other.networks, votes=np.array([0.3, 0.7]))
    write_model(path, SavedModel(COMMITTEE, {"n_estimators": 2}, both))
    assert_array_equal(read_model(path).fitted.probabilities(MATRIX), both.probabilities(MATRIX))


def test_a_trained_committee_comes_back_the_same(path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.normal(size=90), "job": rng.choice(["a", "b", None], 90)})
    y = np.where(X["size"] > 0.5, "big", X["job"].fillna("none"))
    model = upstartnet.UpstartForestClassifier(8, class_weight="balanced").fit(X, y)
    model.save(path)
    loaded = upstartnet.load(path)
    assert type(loaded) is type(model)
    assert (loaded.get_params(), loaded.n_nodes_) == (model.get_params(), model.n_nodes_)
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert_array_equal(loaded.feature_importances_, model.feature_importances_)


def test_a_random_state_keeps_its_place(path):
    model = made_up_model(random_state=np.random.RandomState(5))
    model.random_state.normal()
    model.save(path)
    assert_array_equal(upstartnet.load(path).random_state.randn(3), model.random_state.randn(3))


@pytest.mark.parametrize(
    "classes",
    [
        np.array(["007", "no", "年"], object),
        np.array([b"a", b"b", b"\xff"]),
        np.array([2.0, 10.0, 11.0], np.float32),
        np.array([0, 1, 2**63], np.uint64),
        np.array([date(2020, 1, day) for day in (1, 2, 3)]),
        np.array([1, 2, 3], "M8[ns]"),
    ],
)
def test_labels_keep_their_type(path, classes):
    made_up_model(classes=classes).save(path)
    assert_array_equal(upstartnet.load(path).classes_, classes, strict=True)


def test_a_failed_save_leaves_the_earlier_file(path):
    earlier = path.read_bytes()
    with pytest.raises(InputError, match="Cannot save"):
        made_up_model(categorical=object()).save(path)
    assert path.read_bytes() == earlier
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("name", ["cumulative", "tree"])
def test_format_1_still_predicts_the_same(name):
    model = upstartnet.load(GOLDEN / f"format-1-{name}.upstart")
    expected = json.loads((GOLDEN / "format-1.json").read_text())
    assert model.classes_.tolist() == ["maybe", "no", "yes"]
    assert_allclose(model.predict_proba(pd.DataFrame(expected["rows"])), expected[name], atol=1e-12)


def test_foreign_and_newer_files_are_told_apart(path):
    members = members_of(path)
    newer = json.dumps({**json.loads(members["header.json"]), "version": 3})
    rewrite(path, {**members, "header.json": newer})
    with pytest.raises(InputError, match=r"model\.upstart.*newer.*pip install --upgrade"):
        upstartnet.load(path)
    for foreign in ({"data.csv": "a,b"}, {"header.json": "[]"}, b"", pickle.dumps({})):
        path.write_bytes(foreign) if isinstance(foreign, bytes) else rewrite(path, foreign)
        with pytest.raises(InputError, match="not an upstartnet model"):
            upstartnet.load(path)


def test_a_file_that_unpacks_to_far_more_is_refused_and_never_written(path):
    padding = {"padding": bytes(48 << 20)}
    rewrite(path, members_of(path) | padding, zipfile.ZIP_DEFLATED)
    with pytest.raises(InputError, match="too large"):
        upstartnet.load(path)
    write_archive(path, {}, padding)
    with path.open("rb") as file:
        assert read_archive(file)[1] == padding


def test_every_truncation_is_refused(path):
    whole = path.read_bytes()
    for size in range(2, len(whole), 7):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match="truncated"):
            upstartnet.load(path)


def test_a_changed_byte_is_refused_or_changes_nothing(path):
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    expected = upstartnet.load(path).predict_proba(MATRIX)
    for place in rng.choice(len(whole), 1500, replace=False):
        changed = bytearray(whole)
        changed[place] ^= 1 << rng.integers(8)
        path.write_bytes(changed)
        with suppress(InputError):
            assert_array_equal(upstartnet.load(path)._fitted.probabilities(MATRIX), expected)


@pytest.mark.parametrize("cumulative", [True, False])
def test_changed_arrays_are_refused_or_safe(path, cumulative):
    made_up_model(cumulative).save(path)
    members, rng, refused = members_of(path), np.random.default_rng(0), []
    for name in rng.choice(
        sorted(name for name in members if name.endswith("bin") and members[name]), 400
    ):
        words = np.frombuffer(members[name], "<i4").copy()
        words[rng.integers(len(words))] = rng.choice([-2, -1, 0, 1, 3, 7, 2**31 - 1])
        rewrite(path, {**members, name: words.tobytes()[: rng.choice([None, None, None, -3])]})
        refused.append(is_refused(path))
    assert 0.3 < np.mean(refused) < 1


def slots(value):
    """Every container in a JSON value, with each of its keys."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


def test_changed_headers_are_refused_or_safe(path):
    members, refused = members_of(path), []
    header = json.loads(members["header.json"])
    for container, key in slots(header):
        original = container[key]
        for container[key] in (None, -1, 10**400, np.nan, "x", [], [[1]], {}, {"dict": 1}):
            rewrite(path, {**members, "header.json": json.dumps(header)})
            refused.append(is_refused(path))
        container[key] = original
    assert 0.5 < np.mean(refused) < 1
    rewrite(path, {**members, "header.json": "[" * 100_000})
    assert is_refused(path)
