import logging
import os
import pickle
import signal
from contextlib import contextmanager
from itertools import pairwise

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.tree import DecisionTreeClassifier

import upstartnet
from upstartnet import UpstartClassifier
from upstartnet.dask import DaskUpstartClassifier
from upstartnet.errors import InputError

pytestmark = pytest.mark.usefixtures("client", "small_workers")

N_ROWS = 12_000
QUICK = {"unit": "linear", "max_depth": 2}
ROOT = {"unit": "linear", "max_depth": 0}


def split(frame):
    return frame.drop(columns="kind"), frame["kind"]


def spread(frame, cuts=(4000, 8000)):
    ends = [0, *cuts, len(frame)]
    parts = [frame.iloc[start:end] for start, end in pairwise(ends)]
    return dd.from_map(pd.DataFrame, parts, meta=frame.iloc[:0], enforce_metadata=False)


@contextmanager
def after_each_pass(action):
    log, handler = logging.getLogger("upstartnet.dask"), logging.Handler()
    handler.emit = lambda record: action(record.getMessage())
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(logging.NOTSET)


@pytest.fixture(scope="module")
def frame(make_frame):
    return make_frame(N_ROWS)


@pytest.fixture(scope="module")
def unseen(make_frame):
    return split(make_frame(20_000, seed=1))


@pytest.fixture(scope="module")
def local(frame):
    return UpstartClassifier(**QUICK).fit(*split(frame))


@pytest.fixture(scope="module")
def model(client, small_workers, frame):
    return DaskUpstartClassifier(**QUICK, client=client).fit(*split(spread(frame)))


def test_consultants_chosen_on_a_quarter_of_the_rows_are_nearly_as_accurate(model, local, unseen):
    assert model.depth_ == 2
    assert model.score(*unseen) > local.score(*unseen) - 0.02


def test_the_default_unit_is_as_accurate_as_the_local_one(frame, unseen):
    ours = DaskUpstartClassifier().fit(*split(spread(frame)))
    assert ours.settings_["unit"] == "curved"
    assert ours.score(*unseen) > UpstartClassifier().fit(*split(frame)).score(*unseen) - 0.005


def test_the_schema_and_hash_are_those_of_all_rows(model, local):
    assert model._fitted.schema == local._fitted.schema
    assert model._fitted.table_hash == local._fitted.table_hash
    assert model._fitted.target == "kind"


def test_each_branch_has_counted_every_row_that_reaches_it(model, frame):
    network = model._fitted.networks[0]
    for visit in network.visits(model._fitted.schema.encode(split(frame)[0])):
        counted = network.nodes[visit.node].branch_rows
        np.testing.assert_allclose(counted, np.bincount(visit.branches, minlength=len(counted)))


def test_weights_are_fitted_to_all_rows_and_not_to_the_sample():
    rng = np.random.default_rng(0)
    X, truth = rng.normal(size=(60_000, 16)).astype(np.float32), np.linspace(0.5, 1.5, 16)
    y = X @ truth + rng.logistic(size=len(X)) > 0
    model = DaskUpstartClassifier("linear", max_depth=0)
    model.fit(da.from_array(X, (25_000, 9)), da.from_array(y, 40_000))
    sampled = UpstartClassifier("linear", max_depth=0).fit(X[:3000], y[:3000])

    def misdirection(each):
        found = each.contributions(np.eye(16) / 2) - each.contributions(-np.eye(16) / 2)
        found = np.diag(found)
        return np.linalg.norm(found / np.linalg.norm(found) - truth / np.linalg.norm(truth))

    assert misdirection(model) < misdirection(sampled) / 2


def test_where_partitions_are_cut_and_whether_they_are_empty_changes_nothing(model, frame, unseen):
    other = clone(model).fit(*split(spread(frame, (0, 1, 5000, 5000, N_ROWS))))
    np.testing.assert_allclose(
        other.predict_proba(unseen[0]), model.predict_proba(unseen[0]), atol=1e-3
    )


@pytest.mark.parametrize("order", ["kind", "town"])
def test_partitions_that_lack_classes_or_levels(frame, local, unseen, order):
    ordered = spread(frame.sort_values(order), (2000, 4000, 6000, 9500))
    ordered["town"] = ordered["town"].astype("category")  # Each partition has its own categories.
    model = DaskUpstartClassifier(**QUICK).fit(*split(ordered))
    assert model._fitted.schema == local._fitted.schema
    assert model.score(*unseen) > local.score(*unseen) - 0.01


def test_a_rare_class_and_a_rare_level_are_learned(make_frame):
    frame = make_frame(60_000)
    frame.loc[59_960:, ["town", "kind"]] = "Riga", "rare"
    model = DaskUpstartClassifier(**ROOT).fit(*split(spread(frame)))
    assert model.score(*split(frame.iloc[59_960:])) > 0.7


def test_a_table_of_few_distinct_rows():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (40_000, 2))
    y = rng.random(len(X)) < np.array([0.1, 0.3, 0.8, 0.6])[X @ [2, 1]]
    model = DaskUpstartClassifier("curved").fit(da.from_array(X, 10_000), da.from_array(y, 10_000))
    found = model.predict_proba(np.array([[0, 0], [0, 1], [1, 0], [1, 1]]))[:, 1]
    np.testing.assert_allclose(found, [0.1, 0.3, 0.8, 0.6], atol=0.05)


def test_sample_and_class_weights(frame, unseen):
    misleading = frame.iloc[:4000].assign(kind="left", town="Nowhere")
    both = pd.concat([misleading.assign(w=0.0), frame.assign(w=0.5)])
    X, y = split(spread(both))
    settings = {**ROOT, "class_weight": {"high": 6}}
    model = DaskUpstartClassifier(**settings).fit(X.drop(columns="w"), y, X["w"])
    local = UpstartClassifier(**settings).fit(*split(frame))
    assert model._fitted.schema.columns[3].levels == ("Cork", "Lima", "Oslo", "Pune")
    ours, theirs = (np.mean(each.predict(unseen[0]) == "high") for each in (model, local))
    assert ours == pytest.approx(theirs, abs=0.03)
    assert ours > np.mean(unseen[1] == "high") + 0.05


def test_a_scorecard_keeps_its_scale_and_signs_and_counts_every_row(frame, unseen):
    settings = {"monotonic_cst": {"a": 1}, "scale": (500, 1, 40), "positive": False}
    model = DaskUpstartClassifier("scorecard", class_weight={True: 2, False: 1}, **settings)
    X, y = split(spread(frame.assign(kind=frame["kind"] == "high")))
    card = model.fit(X, y).to_local().scorecard()
    assert (card.groupby("column")["rows"].sum() == len(frame)).all()
    assert card["rate"][0] == pytest.approx((frame["kind"] != "high").mean())
    assert (np.diff(card.query("column == 'a'")["points"][:-1]) < 0).all()
    assert {"a", "b", "town"} <= set(card["column"])
    chances = model.predict_proba(unseen[0])[:, 1]
    points = 500 + 40 * np.log2(chances / (1 - chances))
    np.testing.assert_allclose(points, points.round(), atol=1e-6)


def test_a_table_that_fits_on_a_worker_gives_the_local_model(frame, unseen):
    small = frame.iloc[:1500]
    ours = DaskUpstartClassifier().fit(*split(spread(small, (700,))))
    local = UpstartClassifier().fit(*split(small))
    np.testing.assert_array_equal(ours.predict_proba(unseen[0]), local.predict_proba(unseen[0]))


@pytest.mark.parametrize("unit", ["auto", "sa"])
def test_single_attribute_nodes_say_that_their_tests_come_from_a_sample(unit):
    X = np.random.default_rng(0).integers(0, 2, (N_ROWS, 20))
    y = X[:, :4].all(axis=1) | X[:, 4:8].all(axis=1)
    model = DaskUpstartClassifier(unit)
    with pytest.warns(UserWarning, match="sample of about 3,000 rows.*all 12,000"):
        model.fit(da.from_array(X, 5000), da.from_array(y, 5000))
    wiring = model._fitted.networks[0].wiring
    assert wiring.rows[wiring.branches_of(0)].sum() == N_ROWS


def test_prediction_is_lazy_and_agrees_with_the_local_model(model, frame):
    X, y = split(spread(frame, (0, 5000)))
    labels, shares, expected = model.predict(X), model.predict_proba(X), model.to_local()
    assert isinstance(labels, da.Array)
    np.testing.assert_array_equal(labels.compute(), expected.predict(frame))
    np.testing.assert_array_equal(shares.compute(), expected.predict_proba(frame))
    assert model.score(X, y) == pytest.approx(expected.score(*split(frame)))
    array = da.from_array(split(frame)[0].to_numpy(), (5000, 2))
    assert model.predict(array).shape == (N_ROWS,)
    np.testing.assert_array_equal(model.predict(array).compute(), expected.predict(frame))


def test_the_local_model_saves_explains_and_exports(model, frame, tmp_path):
    local, rows = model.to_local(), split(frame.iloc[:50])[0]
    assert type(local) is UpstartClassifier
    local.save(tmp_path / "m.upstart")
    for copy in (upstartnet.load(tmp_path / "m.upstart"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict_proba(rows), model.predict_proba(rows))
        assert copy.pruning_path_.nodes.iloc[-1] == model.n_nodes_
    assert "town" in str(local.explain(rows))
    assert "Oslo" in upstartnet.export.to_sql(local, "t", "sqlite")
    assert local.feature_importances_.sum() == pytest.approx(1)
    with pytest.raises(NotFittedError):
        clone(model).to_local()


@pytest.mark.parametrize(
    ("unit", "reason"), [("ltu", "in sequence"), (DecisionTreeClassifier(), "in one process")]
)
def test_units_that_are_not_sums_are_refused(frame, unit, reason):
    with pytest.raises(InputError, match=reason):
        DaskUpstartClassifier(unit).fit(*split(spread(frame)))


def test_bad_input_is_named(frame):
    X, y = split(spread(frame))
    for message, arguments in {
        "must be a Dask frame": split(frame),
        "3 partitions and y has 1": (X, y.repartition(npartitions=1)),
        "Partition .: X and y have inconsistent": (X, spread(frame, (10, 8000))["kind"]),
        "Partition .: y has no label": (X, y.where(y != "left")),
        "looks continuous": (X, X["a"]),
        "'a' contains infinity": (X.assign(a=X["a"] / 0), y),
        "every row's weight is zero": (X, y, X["a"] * 0),
        "nothing to learn": split(spread(frame.iloc[:0])),
    }.items():
        with pytest.raises(InputError, match=message):
            DaskUpstartClassifier().fit(*arguments)


def test_no_rows_have_no_score(model, frame):
    with pytest.raises(InputError, match="nothing to score"):
        model.score(*split(spread(frame.iloc[:0])))


def test_the_cluster_listens_on_loopback_only(client):
    processes = [psutil.Process(pid) for pid in (os.getpid(), *client.run(os.getpid).values())]
    sockets = [c for p in processes for c in p.net_connections() if c.status == "LISTEN"]
    assert {c.laddr.ip for c in sockets} == {"127.0.0.1"}


def test_a_killed_worker_changes_nothing(client, model, frame, unseen):
    victim, killed = min(client.run(os.getpid).values()), []

    def kill_once(message):
        if message == "Pass: sums" and not killed:
            killed.append(os.kill(victim, signal.SIGKILL))

    with after_each_pass(kill_once):
        survivor = clone(model).fit(*split(spread(frame)))
    client.wait_for_workers(2)
    assert victim not in client.run(os.getpid).values()
    np.testing.assert_array_equal(survivor.predict_proba(unseen[0]), model.predict_proba(unseen[0]))


def test_a_clone_keeps_its_client_and_what_it_requests(client):
    with config_context(enable_metadata_routing=True):
        copied = clone(DaskUpstartClassifier(client=client).set_fit_request(sample_weight=True))
        assert copied.get_metadata_routing().fit.requests["sample_weight"] is True
    assert copied.client is client
