import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_classification
from threadpoolctl import threadpool_info

from upstartnet import UpstartClassifier, UpstartForestClassifier
from upstartnet.compiling import Kernel
from upstartnet.workers import start_workers, stop_if_abandoned

X, y = make_classification(45_000, 6, n_informative=4, n_classes=3, random_state=0)


@pytest.fixture(scope="module")
def model():
    return UpstartClassifier(n_jobs=2).fit(X[:2000], y[:2000])


@pytest.mark.parametrize(
    ("estimator", "n_rows"),
    [
        (UpstartClassifier(), 45_000),
        (UpstartClassifier("linear", max_depth=3), 2000),
        (UpstartClassifier("ltu"), 2000),
        (UpstartForestClassifier(6), 1000),
    ],
    ids=repr,
)
def test_the_model_is_the_same_at_any_thread_count(estimator, n_rows):
    one, three = (clone(estimator).set_params(n_jobs=n).fit(X[:n_rows], y[:n_rows]) for n in (1, 3))
    assert_array_equal(one.predict_proba(X), three.predict_proba(X))


def test_a_large_table_sorted_by_class_is_learned_as_well():
    order = np.argsort(y)
    scores = [
        UpstartClassifier().fit(X[rows], y[rows]).score(X, y) for rows in (order, slice(None))
    ]
    assert scores[0] == pytest.approx(scores[1], abs=0.005)


def test_threads_can_predict_and_fit_at_once(model):
    before, expected = threadpool_info(), model.predict_proba(X)
    with ThreadPoolExecutor(4) as pool:
        fits = [pool.submit(clone(model).fit, X[:2000], y[:2000]) for _ in range(2)]
        for probabilities in pool.map(model.predict_proba, [X] * 4):
            assert_array_equal(probabilities, expected)
    assert_array_equal(fits[1].result().predict_proba(X), expected)
    assert threadpool_info() == before


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_forked_process_can_predict(model):
    expected = model.predict(X)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(model.predict, (X,)).get(60), expected)


def test_workers_stop_when_their_caller_is_interrupted():
    started, finished = Event(), Event()

    def long_task():
        started.set()
        for _ in range(3000):
            finished.wait(0.01)
            stop_if_abandoned()
        finished.set()

    def interrupted_fit():
        with start_workers(2) as workers:
            workers.aside(long_task)
            started.wait()
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted_fit()
    assert not finished.is_set()


def test_each_cached_kernel_has_one_signature():
    gappy = np.asfortranarray(np.where(X > 2, np.nan, X)[:1500], np.float32)
    for unit in ("auto", "ltu", "sa"):
        for table in (X[:1500], gappy):
            UpstartClassifier(unit).fit(table, y[:1500]).explain(table[:1])
    modules = [module for name, module in sys.modules.items() if name.startswith("upstartnet.")]
    signatures = {
        name: len(value.dispatcher.signatures)
        for module in modules
        for name, value in vars(module).items()
        if isinstance(value, Kernel) and value.dispatcher and not name.startswith("_")
    }
    assert {name: count for name, count in signatures.items() if count > 1} == {}
    assert sum(signatures.values()) > 10
