import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import GridSearchCV

from upstartnet import FreanUpstartClassifier
from upstartnet.errors import InputError
from upstartnet.frean import trainers, wiring

every_unit = pytest.mark.parametrize("unit", list(trainers.TRAINERS))


def cube(n_bits):
    return np.array(list(product((0, 1), repeat=n_bits)))


@st.composite
def consistent_tables(draw):
    rows = st.tuples(*[st.booleans()] * draw(st.integers(1, 9)))
    labelled = draw(st.dictionaries(rows, st.sampled_from(["no", "yes"]), min_size=1, max_size=60))
    repeats = draw(st.integers(1, 2))
    return np.array([*labelled] * repeats), np.array([*labelled.values()] * repeats)


@every_unit
@given(consistent_tables(), st.integers(1, 10))
def test_any_consistent_table_is_learned(unit, table, epochs):
    X, y = table
    assert (FreanUpstartClassifier(unit, epochs=epochs).fit(X, y).predict(X) == y).all()


@every_unit
@pytest.mark.parametrize("n_bits", range(1, 11))
def test_parity_is_learned(unit, n_bits):
    X = cube(n_bits)
    y = X.sum(axis=1) % 2
    assert FreanUpstartClassifier(unit, epochs=20).fit(X, y).score(X, y) == 1


@every_unit
def test_a_majority_vote_needs_one_neuron(unit):
    X = cube(7)
    model = FreanUpstartClassifier(unit).fit(X, X.sum(axis=1) > 3)
    assert (model.n_nodes_, model.depth_) == (1, 0)


def test_a_useless_trainer_still_ends_however_deep_it_goes():
    X = cube(11).astype(float)
    y = np.arange(len(X)) < 1100
    neurons = wiring.grow(X, y, lambda inputs, *_: np.zeros(inputs.shape[1]), 1, None)
    assert neurons[-1].depth == 1099
    assert (wiring.output(pickle.loads(pickle.dumps(neurons)), X) == y).all()
    assert len(wiring.describe(neurons, list("abcdefghijk"), "yes").splitlines()) == 1100


def test_consultants_learn_the_labels_of_table_1():
    X, asked = cube(3).astype(float), []

    def first_column(inputs, targets, *_):
        asked.append(np.flatnonzero(targets > 0).tolist())
        return np.array([1.0, 0.0, 0.0, 0.0])  # ON for rows 4 to 7.

    y = np.isin(np.arange(8), [1, 4, 5, 6])
    _, wrongly_on, wrongly_off = wiring.grow(X, y, first_column, 1, None)
    assert asked == [[1, 4, 5, 6], [7], [1]]
    assert wrongly_on.link < 0 < wrongly_off.link


def test_numeric_rows_like_figure_2_grow_without_end():
    X = np.mgrid[0:1:6j, 0:1:6j].reshape(2, -1).T
    y = np.isin(np.arange(36), (14, 21))
    neurons = wiring.grow(X, y, trainers.pocket, 20, np.random.default_rng(0), max_nodes=50)
    assert len(neurons) == 50
    assert np.sum(wiring.output(neurons, X) != y) >= 2


@pytest.mark.parametrize(
    ("X", "y", "cause"),
    [
        ([[0, 1], [1, 1], [0, 1]], [0, 1, 1], "Rows 1 and 3"),
        ([[0, 1], [1, 0.5]], [0, 1], "'x1' has 0.5 in row 2"),
        ([[0, 1], [np.nan, 1]], [0, 1], "'x0' has nan"),
        (pd.DataFrame({"job": ["clerk", "cook"]}), [0, 1], "'job' has 'clerk'"),
        (pd.DataFrame({"ok": pd.array([True, None])}), [0, 1], "'ok' has <NA>"),
        ([[0, 0], [0, 1], [1, 1]], [0, 1, 2], "two classes, not 3"),
    ],
)
def test_other_tables_are_pointed_to_the_modified_algorithm(X, y, cause):
    with pytest.raises(InputError, match=f"{cause}.*Use UpstartClassifier"):
        FreanUpstartClassifier().fit(X, y)


@pytest.mark.parametrize(
    ("y", "cause"), [(["a", None], "no label"), ([0, "a"], "int, str"), ([0.5, 1.5], "continuous")]
)
def test_unusable_labels_are_refused(y, cause):
    with pytest.raises(InputError, match=cause):
        FreanUpstartClassifier().fit([[0], [1]], y)


def test_numbers_held_as_objects_serve_as_labels():
    model = FreanUpstartClassifier().fit(cube(2), np.array([0, 1, 1, 0], object))
    assert model.score(cube(2), [0, 1, 1, 0]) == 1


def test_an_unknown_unit_lists_the_known_ones():
    with pytest.raises(InputError, match="pocket, thermal"):
        FreanUpstartClassifier("ltu").fit([[0], [1]], [0, 1])


def test_it_pickles_and_prints_as_a_tree():
    X, y = pd.DataFrame(cube(2) > 0, columns=["a", "b"]), ["even", "odd", "odd", "even"]
    model = FreanUpstartClassifier("least-squares")
    assert str(model) == "FreanUpstartClassifier(unit='least-squares')"
    copy = pickle.loads(pickle.dumps(model.fit(X, y)))
    assert copy.predict(X).tolist() == y
    assert str(copy).splitlines() == [
        "class odd if -0.5 - 1 a + 1 b > 0  [errors: 1]",
        "  wrongly OFF (link +4) if -0.5 + 1 a - 1 b > 0  [errors: 0]",
    ]


def test_it_works_in_a_grid_search():
    X = cube(7)
    search = GridSearchCV(FreanUpstartClassifier(), {"unit": ["pocket", "thermal"]}, cv=3)
    assert search.fit(X[:, ::-1], X[:, -1]).best_score_ == 1
