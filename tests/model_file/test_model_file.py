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
from pinned_format_2 import new_rows

import upstartnet
from upstartnet.errors import InputError
from upstartnet.model.effect import Tally
from upstartnet.model.scale import Scale
from upstartnet.model.spread import SHARES, TREND
from upstartnet.model_file.archive import read_archive, write_archive
from upstartnet.model_file.contents import read_model, write_model

GOLDEN = Path(__file__).parent / "golden"
RELEASED = Path(__file__).parents[1] / "released" / "format-2"
KINDS = ["every-effect", "corrected-tree", "ltu", "corrected-regressor", "scorecard"]
MATRIX = read_model(RELEASED / "ltu.upstart").fitted.schema.encode(new_rows())[:12]


def made_up_model(kind="ltu", classes=None, **parameters):
    model = upstartnet.load(RELEASED / f"{kind}.upstart").set_params(**parameters)
    if classes is not None:
        model._adopt(replace(model._fitted, classes=classes))
    model.settings_ = {"unit": "curved", "ridge": np.float64(3), "reach": np.inf, "knots": (1, 2)}
    model.pruning_path_ = pd.DataFrame({"nodes": [1, 6], "error": [0.25, np.nan]})
    return model


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "model.upstart"
    made_up_model(class_weight={"no": 2}).save(path)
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
    with np.errstate(all="ignore"):
        assert fitted.answers(MATRIX).shape == (len(MATRIX), len(fitted.classes) or 1)
    return False


@pytest.mark.parametrize("kind", [*KINDS, "committee"])
def test_a_loaded_model_is_the_saved_one(path, kind):
    model = made_up_model(kind, max_depth=np.int64(4), categorical={1: np.float32(2)})
    model.save(path)
    loaded, first_bytes = upstartnet.load(path), path.read_bytes()
    assert_array_equal(loaded._fitted.answers(MATRIX), model._fitted.answers(MATRIX))
    assert_array_equal(loaded.feature_importances_, model.feature_importances_)
    assert (loaded.get_params(), loaded.settings_) == (model.get_params(), model.settings_)
    assert (type(loaded), loaded._fitted.schema) == (type(model), model._fitted.schema)
    pd.testing.assert_frame_equal(loaded.pruning_path_, model.pruning_path_)
    loaded.save(path)
    assert path.read_bytes() == first_bytes


def test_what_no_earlier_format_had_is_kept(path):
    saved = read_model(RELEASED / "regressor.upstart")
    network = saved.fitted.networks[0]
    values = (effect := network.nodes[0].effects[0]).values
    tally = Tally(values[..., 0].astype(int), values[..., 0] + 1, values + 2, values + 3)
    effects = replace(effect, tally=tally, standard_errors=values**2), *network.nodes[0].effects[1:]
    nodes = replace(network.nodes[0], effects=effects), *network.nodes[1:]
    network = replace(network, nodes=nodes, link=replace(network.link, high=900.0))
    spread = replace(saved.fitted.spread, trends=np.array([(1, 0, 9, 0.5)], TREND), exposure=2)
    fitted = replace(saved.fitted, networks=(network,), spread=spread, exposure=2, weight="w")
    write_model(path, replace(saved, fitted=fitted))
    loaded = read_model(path).fitted
    assert (loaded.link, loaded.exposure, loaded.weight) == (network.link, 2, "w")
    assert_array_equal(loaded.spread.trends, spread.trends)
    kept = loaded.networks[0].nodes[0].effects[0]
    assert_array_equal(kept.standard_errors, values**2)
    for name, totals in vars(tally).items():
        assert_array_equal(getattr(kept.tally, name), totals)


def test_a_model_whose_parts_disagree_is_not_saved(path):
    regression, card = (read_model(RELEASED / f"{n}.upstart") for n in ("regressor", "scorecard"))
    backwards = replace(regression.fitted.spread, quantiles=-SHARES)
    for saved, fault, changes in [
        (regression, "loss is unknown", {"loss": "huber"}),
        (regression, "quantiles are out of order", {"spread": backwards}),
        (regression, "unknown kind", {"loss": "log_loss"}),
        (regression, "exposure or offset is no number", {"exposure": 3}),
        (card, "scale is malformed", {"scale": Scale(2, 0.0, 1.0)}),
        (card, "not of the type str", {"target": 7}),
    ]:
        with pytest.raises(InputError, match=fault):
            write_model(path, replace(saved, fitted=replace(saved.fitted, **changes)))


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
    newer = json.dumps({**json.loads(members["header.json"]), "version": 4})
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
    for size in range(2, len(whole), 97):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match="truncated"):
            upstartnet.load(path)


def test_a_changed_byte_is_refused_or_changes_nothing(path):
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    expected = upstartnet.load(path)._fitted.answers(MATRIX)
    for place in rng.choice(len(whole), 120, replace=False):
        changed = bytearray(whole)
        changed[place] ^= 1 << rng.integers(8)
        path.write_bytes(changed)
        with suppress(InputError):
            assert_array_equal(upstartnet.load(path)._fitted.answers(MATRIX), expected)


@pytest.fixture(params=[(kind, version) for kind in KINDS for version in (2, 3)], ids=str)
def members(request, path):
    kind, version = request.param
    made_up_model(kind).save(path)
    return members_of(path if version == 3 else RELEASED / f"{kind}.upstart")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_changed_arrays_are_refused_or_safe(path, members):
    rng, refused = np.random.default_rng(0), []
    for name in rng.choice(
        [name for name in members if name.endswith("bin") and members[name]], 20
    ):
        words = np.frombuffer(members[name][: len(members[name]) // 4 * 4], "<i4").copy()
        words[rng.integers(len(words))] = rng.choice([-2, -1, 0, 1, 3, 7, 2**31 - 1])
        rewrite(path, {**members, name: words.tobytes()[: rng.choice([None, None, None, -3])]})
        refused.append(is_refused(path))
    assert 0.2 < np.mean(refused) < 1


def slots(value):
    """Every container in a JSON value, with each of its keys."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


def test_changed_headers_are_refused_or_safe(path, members):
    rng, refused = np.random.default_rng(0), []
    header = json.loads(members["header.json"])
    places = list(slots(header))
    oddities = None, -1, 0, 5, 10**400, np.nan, "x", [], [[1]], {}, {"dict": 1}
    for place, oddity in rng.integers((len(places), len(oddities)), size=(20, 2)):
        container, key = places[place]
        original, container[key] = container[key], oddities[oddity]
        rewrite(path, {**members, "header.json": json.dumps(header)})
        refused.append(is_refused(path))
        container[key] = original
    assert 0.4 < np.mean(refused) < 1
    rewrite(path, {**members, "header.json": "[" * 100_000})
    assert is_refused(path)
