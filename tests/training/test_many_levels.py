import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.tree import DecisionTreeClassifier

from upstartnet.network.layer import term_values
from upstartnet.network.terms import as_terms
from upstartnet.training.limits import Limits
from upstartnet.training.paper.threshold import ThresholdUnit
from upstartnet.training.paper.wrapped import WrappedUnit
from upstartnet.training.rows import Sample, TrainingTable
from upstartnet.training.splits.bins import BinnedSample
from upstartnet.training.splits.learner import grow_network
from upstartnet.training.splits.rules import find_rules

COMMON = [7, 30_000, 49_999]


def wide_table(label_of):
    rng = np.random.default_rng(0)
    codes = np.where(rng.random(6000) < 0.5, rng.choice(COMMON, 6000), rng.choice(50_000, 6000))
    matrix = np.column_stack([codes, rng.normal(size=6000)])
    sample = Sample(np.arange(6000), label_of(*matrix.T).astype(int), np.ones(6000))
    return TrainingTable(matrix, np.array([50_000, 0]), 2), sample


def test_one_test_may_name_any_level():
    table, sample = wide_table(lambda codes, _: codes == codes[~np.isin(codes, COMMON)].max())
    network = grow_network(BinnedSample.of(table, sample), Limits())
    assert network.terms["origin"][:, 0].tolist() == [table.matrix[sample.labels.argmax(), 0]]


@pytest.mark.parametrize("is_rare", [False, True])
def test_a_rule_takes_the_rare_levels_as_one(is_rare):
    table, sample = wide_table(lambda codes, x: (np.isin(codes, COMMON) != is_rare) & (x > 0))
    test = find_rules(BinnedSample.of(table, sample), None)[0]
    values = term_values(table.matrix, sample.rows, as_terms(test.factors))
    assert_array_equal(np.maximum(test.bias + test.weights @ values, 0), test.passes)
    assert np.mean(test.passes == sample.labels) > 0.97


def test_units_that_need_a_column_for_each_level_take_the_commonest():
    table, sample = wide_table(lambda codes, _: codes == 49_999)
    threshold = ThresholdUnit(table, sample).train(table, sample, 0)
    wrapped = WrappedUnit(DecisionTreeClassifier(), table, sample).train(table, sample, 0)
    assert len(threshold.terms) == wrapped.classifier.n_features_in_ == 255
    for layer in (threshold, wrapped):
        assert_array_equal(layer.route(table.matrix, sample.rows), sample.labels)
