import numpy as np
import pytest
from sklearn import metrics

from upstartnet.scores import tested


def score(labels, shares, classes, weights=None):
    rows = np.arange(len(labels))
    weights = np.ones(len(rows)) if weights is None else weights
    return tested.Tested(rows, np.asarray(labels), shares, list(classes), weights).scores


@pytest.mark.parametrize("weighted", [False, True])
def test_scores_agree_with_scikit_learn(weighted):
    rng = np.random.default_rng(0)
    classes = np.array(["a", "b", "c"])
    labels, shares = rng.choice(classes, 200, p=[0.2, 0.7, 0.1]), rng.dirichlet([1, 1, 1], 200)
    weights = rng.random(200) if weighted else None
    said, given = classes[shares.argmax(axis=1)], {"sample_weight": weights}
    scores = score(labels, shares, classes, weights)
    precision, recall, *_ = metrics.precision_recall_fscore_support(labels, said, **given)
    pairs = [
        (scores["accuracy"], metrics.accuracy_score(labels, said, **given)),
        (scores["balanced_accuracy"], metrics.balanced_accuracy_score(labels, said, **given)),
        (scores["log_loss"], metrics.log_loss(labels, shares, **given)),
        (scores["roc_auc"], metrics.roc_auc_score(labels, shares, multi_class="ovr", **given)),
        (scores["baseline_accuracy"], np.average(labels == "b", weights=weights)),
        (scores["confusion"], metrics.confusion_matrix(labels, said, **given)),
        ([each["precision"] for each in scores["classes"]], precision),
        ([each["recall"] for each in scores["classes"]], recall),
    ]
    for ours, theirs in pairs:
        np.testing.assert_allclose(ours, theirs)
    assert scores["baseline_label"] == "b"


def test_an_unknown_label_is_an_error_and_an_absent_class_has_no_recall():
    scores = score(np.array([0, "new"], object), np.array([[0.9, 0.1], [0.9, 0.1]]), [0, 1])
    assert scores["accuracy"] == scores["balanced_accuracy"] == 0.5
    found = [(each["label"], each["precision"], each["recall"]) for each in scores["classes"]]
    assert found == [(0, 0.5, 1.0), (1, None, None), ("new", None, 0.0)]
    assert np.isfinite(scores["log_loss"])


def test_one_class_has_no_roc_auc():
    assert score([1, 1], np.array([[0.2, 0.8]] * 2), [0, 1])["roc_auc"] is None
