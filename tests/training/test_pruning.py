from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from upstartnet.training import config
from upstartnet.training.limits import Limits
from upstartnet.training.paper.learner import train_with_unit
from upstartnet.training.pruning import GrownNodes, Savings, prune, within_limits
from upstartnet.training.ranking import rank_nodes
from upstartnet.training.rows import Sample, TrainingTable
from upstartnet.training.selection import SplitSelection, Standing
from upstartnet.training.splits.bins import BinnedSample
from upstartnet.workers import Workers

GAINS = np.array([0.0, 8, 3, -1, 5, -2])
GROWN = GrownNodes(
    np.array([-1, 0, 0, 2, 3, 1]), GAINS, np.full(6, 10), np.array([2, 5, 1, 1, 1, 1])
)
OWN_TRIAL = Savings(GROWN, np.array([-30.0, 8, 3, -1, 5, -2]), np.array([-50.0, *GAINS[1:]]), 100)


@pytest.mark.parametrize("seed", range(10))
def test_the_ranking_holds_the_best_subtree_for_every_cost(seed):
    rng = np.random.default_rng(seed)
    parents = np.array([-1, *(rng.integers(node) for node in range(1, 9))])
    gains = rng.normal(0.5, 1, size=9)
    ranking = rank_nodes(parents, gains)
    subsets = (np.array([True, *rest]) for rest in product([False, True], repeat=8))
    subtrees = [kept for kept in subsets if kept[parents[kept][1:]].all()]
    for cost in (0.0, 0.3, 1.0):
        best = max(subtrees, key=lambda kept: (gains - cost)[kept].sum())
        assert_array_equal(np.sort(ranking.order[: ranking.size_at(cost)]), np.flatnonzero(best))
    places = np.argsort(ranking.order)
    assert (places[parents[1:]] < places[1:]).all()


@pytest.mark.parametrize(
    ("limits", "kept"),
    [
        (Limits(), [0, 1, 2, 3, 4]),
        (Limits(max_nodes=4), [0, 1, 2]),
        (Limits(max_effects=7), [0, 1]),
        (Limits(max_effects=6), [0, 2, 3, 4]),
        (Limits(max_effects=1), [0]),
    ],
)
def test_a_network_that_is_its_own_trial_keeps_what_saves_errors_and_fits(limits, kept):
    pruned = prune(GROWN, [OWN_TRIAL], limits)
    assert_array_equal(np.flatnonzero(pruned.kept), kept)
    last = [values[-1] for values in pruned.path.values()]
    saved = GAINS[kept].sum() / 100
    sizes = len(kept), GROWN.n_effects[kept].sum(), 10 * len(kept)
    assert_allclose(last, [*sizes, 0.3 - saved, 0.5 - saved])


def test_slack_buys_a_smaller_network():
    pruned = prune(GROWN, [OWN_TRIAL], Limits(), slack=0.05)
    assert (pruned.kept.sum(), pruned.error, pruned.log_loss) == pytest.approx((3, 0.19, 0.39))
    assert pruned.path["nodes"].tolist() == [1, 2, 3, 5]


def test_without_pruning_only_a_budget_cuts():
    assert within_limits(GROWN, Limits(max_nodes=6, max_effects=11)).all()
    assert within_limits(GROWN, Limits(max_effects=10)).sum() == 5


@pytest.mark.parametrize("unit", ["ltu", "sa", "rule"])
@pytest.mark.parametrize("pruned", [False, True])
@pytest.mark.parametrize("most", [1, 3, 7])
def test_every_counted_network_obeys_max_effects(unit, pruned, most):
    matrix = np.random.default_rng(0).normal(size=(600, 5))
    labels = (matrix[:, :4] > 0).sum(axis=1) % 3
    table, limits = TrainingTable(matrix, np.zeros(5, int), 3), Limits(max_effects=most)
    sample = Sample(np.arange(600), labels, np.ones(600))
    folds = [(sample[:450], sample[450:])]
    if unit == "rule":
        selection = SplitSelection(table, folds, limits)
        trained = selection.train(sample, selection.winners(1.0, np.inf), pruned)
    else:
        trained = train_with_unit(table, sample, folds * pruned, unit, limits, 0, Workers())
    assert 0 < trained.network.n_effects <= most


def test_trees_win_only_with_fewer_errors_and_no_worse_probabilities():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(1500, 3))
    labels = (matrix[:, 0] > 0) ^ (rng.random(1500) < 0.1)  # The least log loss is 0.33.
    sample = Sample(np.arange(1500), labels.astype(int), np.ones(1500))
    table = TrainingTable(matrix, np.zeros(3, int), 2)
    selection = SplitSelection(table, [(sample[:1000], sample[1000:])], Limits())
    assert selection.winners(0.2, 0.45)
    assert not selection.winners(0.2, 0.25)
    assert not selection.winners(0.1, 0.45)


@pytest.mark.parametrize("is_noisy", [False, True])
def test_only_trees_that_still_learn_get_all_the_rows_of_a_large_table(monkeypatch, is_noisy):
    monkeypatch.setattr(config, "GLIMPSE_ROWS", 400)
    rng = np.random.default_rng(0)
    cells = rng.integers(300, size=6000)
    labels = (cells > 150) ^ (rng.random(6000) < 0.25) if is_noisy else rng.random(300)[cells] < 0.5
    sample = Sample(np.arange(6000), labels.astype(int), np.ones(6000))
    table = TrainingTable(np.column_stack(divmod(cells * 1.0, 20)), np.zeros(2, int), 2)
    selection = SplitSelection(table, [(sample[:5000], sample[5000:])], Limits())
    grown_on, binned = [], BinnedSample.of
    monkeypatch.setattr(
        BinnedSample, "of", lambda table, rows: grown_on.append(len(rows)) or binned(table, rows)
    )
    assert bool(selection.winners(0.08, 0.3)) == (max(grown_on) == 5000) == (not is_noisy)
    if not is_noisy:  # They also get the benefit of the doubt in log loss, but no more.
        log_loss = Standing(selection.winners(0.08, 0.3), None).log_loss + 3 / 1000 * np.log(1000)
        assert selection.winners(0.08, 0.9 * log_loss)
        assert not selection.winners(0.08, 0.7 * log_loss)
