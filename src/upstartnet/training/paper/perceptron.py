"""One perceptron epoch, guided by the geometric mean of the classes' accuracies."""

from collections.abc import Iterator

import numpy as np

from upstartnet.compiling import frozen, kernel
from upstartnet.training.paper.pseudoinverse import Design

_RATE = 0.1
# Judging the weights after every update is quadratic, so a larger node judges them less often.
_MOST_ROWS_ALWAYS_JUDGED = 1000
_JUDGEMENTS = 32
_MOST_SCORES = 250_000
_TIE = 1e-10


def best_of_epoch(
    design: Design, places: np.ndarray, shares: np.ndarray, start: np.ndarray, first_trained: int
) -> np.ndarray:
    """The first weights, from `start` on, with the best geometric mean of the accuracies.

    Any class that is never named rightly would make that mean zero, so weights that lose fewer
    classes are better, and the mean is over the others. Neurons before `first_trained` stay put.
    """
    class_shares = shares / np.bincount(places, shares)[places]
    best, most_classes, best_merit = start, 0, -np.inf
    for candidates in _candidates(design, places, class_shares, start, first_trained):
        accuracies = _accuracies(design, places, class_shares, candidates)
        class_counts = np.count_nonzero(accuracies, axis=1).tolist()
        merits = np.log(np.where(accuracies > 0, accuracies, 1.0)).sum(axis=1).tolist()
        for index, (n_classes, merit) in enumerate(zip(class_counts, merits, strict=True)):
            if (n_classes, merit) > (most_classes, best_merit + _TIE):
                best, most_classes, best_merit = candidates[index].copy(), n_classes, merit
    return best


def _candidates(
    design: Design,
    places: np.ndarray,
    class_shares: np.ndarray,
    start: np.ndarray,
    first_trained: int,
) -> Iterator[np.ndarray]:
    """Batches of the weights to be judged, in the order met; each overwrites the last."""
    n_rows = len(places)
    judged = np.full(n_rows, n_rows <= _MOST_ROWS_ALWAYS_JUDGED)
    judged[np.arange(1, _JUDGEMENTS + 1) * n_rows // _JUDGEMENTS - 1] = True
    weights, batch = start.copy(), np.empty((1 + _JUDGEMENTS, *start.shape))
    batch[0], count, moved = start, 1, False
    for span, values in design.blocks():
        balanced = class_shares[span] * (n_rows / len(start))
        steps = _RATE * balanced / np.einsum("tr,tr->r", values, values)
        block, row = (frozen(values), places[span], steps, judged[span]), 0
        while row < len(steps):
            row, count, moved = sweep(*block, first_trained, weights, batch, row, count, moved)
            if count == len(batch):
                yield batch
                count = 0
    if count:
        yield batch[:count]


def _accuracies(
    design: Design, places: np.ndarray, class_shares: np.ndarray, candidates: np.ndarray
) -> np.ndarray:
    """The share of each class that each candidate's top score names rightly."""
    accuracies = np.zeros(candidates.shape[:2])
    for span, values in design.blocks():
        size = max(1, _MOST_SCORES // (candidates.shape[1] * values.shape[1]))
        for first in range(0, len(candidates), size):
            some = candidates[first : first + size]
            scores = (some.reshape(-1, design.width) @ values).reshape(*some.shape[:2], -1)
            add_hits(scores, places[span], class_shares[span], accuracies[first : first + size])
    return accuracies


@kernel
def sweep(
    values: np.ndarray,
    places: np.ndarray,
    steps: np.ndarray,
    judged: np.ndarray,
    first_trained: int,
    weights: np.ndarray,
    batch: np.ndarray,
    row: int,
    count: int,
    moved: bool,
) -> tuple[int, int, bool]:
    """Update each wrong neuron, from `row` on, until the rows end or `batch` is full."""
    n_neurons, width = weights.shape
    while row < len(steps) and count < len(batch):
        for neuron in range(first_trained, n_neurons):
            score = 0.0
            for term in range(width):
                score += weights[neuron, term] * values[term, row]
            if (score > 0) != (places[row] == neuron):
                step, moved = -steps[row] if score > 0 else steps[row], True
                for term in range(width):
                    weights[neuron, term] += step * values[term, row]
        if moved and judged[row]:
            for neuron in range(n_neurons):
                for term in range(width):
                    batch[count, neuron, term] = weights[neuron, term]
            count, moved = count + 1, False
        row += 1
    return row, count, moved


@kernel
def add_hits(scores: np.ndarray, places: np.ndarray, shares: np.ndarray, hits: np.ndarray) -> None:
    """Add each row's share to `hits[candidate, its class]` if that class has the top score."""
    n_candidates, n_neurons, n_rows = scores.shape
    tops, top_scores = np.empty(n_rows, np.int64), np.empty(n_rows)
    for candidate in range(n_candidates):
        for row in range(n_rows):
            tops[row], top_scores[row] = 0, scores[candidate, 0, row]
        for neuron in range(1, n_neurons):
            for row in range(n_rows):
                score = scores[candidate, neuron, row]
                tops[row] = neuron if score > top_scores[row] else tops[row]
                top_scores[row] = max(score, top_scores[row])
        for row in range(n_rows):
            hits[candidate, places[row]] += shares[row] * (tops[row] == places[row])
