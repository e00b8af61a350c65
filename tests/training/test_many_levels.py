import numpy as np
from numpy.testing import assert_array_equal
from sklearn.tree import DecisionTreeClassifier

from upstartnet.training.limits import Limits
from upstartnet.training.paper.threshold import ThresholdUnit
from upstartnet.training.paper.wrapped import WrappedUnit
from upstartnet.training.rows import Sample, TrainingTable
from upstartnet.training.splits.bins import BinnedSample
from upstartnet.training.splits.learner import grow_tree

COMMON = [7, 30_000, 49_999]


def wide_table(label_of):
    rng = np.random.default_rng(0)
    codes = np.where(rng.random(6000) < 0.5, rng.choice(COMMON, 6000), rng.choice(50_000, 6000))
    matrix = np.column_stack([codes, rng.normal(size=6000)])
    sample = Sample(np.arange(6000), label_of(*matrix.T).astype(int), np.ones(6000))
    return TrainingTable(matrix, np.array([50_000, 0]), 2), sample


def test_one_test_may_name_any_level():
    table, sample = wide_table(lambda codes, _: codes == codes[~np.isin(codes, COMMON)].max())
    tree = grow_tree(BinnedSample.of(table, sample), Limits())
    assert tree.tests["value"].tolist() == [table.matrix[sample.labels.argmax(), 0]]


def test_units_that_need_a_column_for_each_level_take_the_commonest():
    table, sample = wide_table(lambda codes, _: codes == 49_999)
    threshold = ThresholdUnit(table, sample).train(table, sample, 0)
    wrapped = WrappedUnit(DecisionTreeClassifier(), table, sample).train(table, sample, 0)
    assert len(threshold.inputs) == wrapped.classifier.n_features_in_ == 255
    for layer in (threshold, wrapped):
        assert_array_equal(layer.winners(table.matrix, sample.rows), sample.labels)
