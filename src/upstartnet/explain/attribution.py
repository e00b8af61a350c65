"""Sharing a row's score out among its columns, for any kind of model.

A result has a line for each row, with each column's contribution and then the base.
A `blend` has a factor for each class, and the score shared out is the class scores times those.
There is one blend for all rows, or one for each.
"""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from scipy.special import exprel, log_softmax

from upstartnet.compiling import FEW_ROWS
from upstartnet.explain.centring import Centred, centre, contrast, factor_columns
from upstartnet.explain.rules import deciding_tests, rules_of
from upstartnet.fitted import Fitted
from upstartnet.network.layer import Layer
from upstartnet.network.record import Network


class Attribution:
    """A whole model's contributions. It keeps what it prepares, so use one for many batches."""

    def __init__(self, fitted: Fitted) -> None:
        self._fitted = fitted
        self.networks = [NetworkAttribution(fitted, each) for each in fitted.networks]
        self._corrections = [NetworkAttribution(fitted, each) for each in fitted.corrections]
        lone = len(fitted.networks) == 1
        # The members of a committee, and the nodes of a tree, score on unlike scales.
        self.in_probability = not (fitted.corrections or (lone and fitted.networks[0].cumulative))

    def towards(self, matrix: np.ndarray, labels: np.ndarray | int) -> np.ndarray:
        """To the score of one class, or of each row's own: see `ReadableMixin.contributions`."""
        if isinstance(labels, np.ndarray):
            picked = labels[:, None] == np.arange(labels.max(initial=0) + 1)
            return _by_class(matrix, picked, lambda r, b: self.towards(matrix[r], b.argmax()))
        n_classes = len(self._fitted.classes)
        if not self.in_probability:
            blend = contrast(n_classes, labels)
            parts = self.networks[0].of_scores(matrix, blend)
            return parts + self.of_corrections(matrix, blend) if self._corrections else parts
        total = np.zeros((len(matrix), matrix.shape[1] + 1))
        for vote, network in zip(self._fitted.votes, self.networks, strict=True):
            total += vote * network.of_probability(matrix, labels)
        total[:, -1] -= 1 / n_classes
        return total

    def of_corrections(self, matrix: np.ndarray, blend: np.ndarray) -> np.ndarray:
        total = np.zeros((len(matrix), matrix.shape[1] + 1))
        for each in self._corrections:
            total += each.along_path(matrix, each.network.answers, blend)
        return total


def _by_class(matrix: np.ndarray, blends: np.ndarray, share_out: Callable) -> np.ndarray:
    """For a blend a row: it sums `share_out(rows, blend)` over the blends of one class alone."""
    parts, labels = np.zeros((len(blends), matrix.shape[1] + 1)), np.arange(blends.shape[1])
    for label in labels[blends.any(axis=0)]:
        rows = np.flatnonzero(blends[:, label])
        parts[rows] += blends[rows, label, None] * share_out(rows, 1.0 * (labels == label))
    return parts


class NetworkAttribution:
    def __init__(self, fitted: Fitted, network: Network) -> None:
        self._fitted, self.network = fitted, network
        self._centred: dict[int, Centred] = {}
        self._layers: dict[tuple[int, bytes], list[tuple[np.ndarray, Layer]]] = {}

    def centred(self, node: int) -> Centred:
        if node not in self._centred:
            self._centred[node] = centre(self._fitted, self.network, node)
        return self._centred[node]

    def at_node(
        self, node: int, matrix: np.ndarray, rows: np.ndarray, blend: np.ndarray
    ) -> np.ndarray:
        """What one node adds for `rows`."""
        if blend.ndim == 2:
            return _by_class(matrix, blend, lambda r, b: self.at_node(node, matrix, rows[r], b))
        centred, width = self.centred(node), matrix.shape[1]
        parts = np.zeros((len(rows), width + 1), order="F")  # Unused columns are never touched.
        if (key := (node, blend.tobytes())) not in self._layers:
            self._layers[key] = centred.by_column(blend, width)
        for columns, layer in self._layers[key]:
            for start in range(0, len(rows), FEW_ROWS):  # So that scores are copied from cache.
                some = slice(start, start + FEW_ROWS)
                parts[some, columns] = layer.scores(matrix, rows[some])
        parts[:, -1] = blend[centred.labels] @ centred.bias
        return parts

    def of_scores(self, matrix: np.ndarray, blend: np.ndarray) -> np.ndarray:
        """To the last scores; a network that is not cumulative scores its answers' logarithms."""
        network = self.network
        if not network.cumulative:
            return self.along_path(matrix, np.log(network.answers.clip(1e-300)), blend)
        parts = self.at_node(0, matrix, np.arange(len(matrix)), blend)
        if network.n_nodes > 1:
            for node, rows, _ in self._passing(network.descend(matrix)[1], network.parents >= 0):
                own = blend[rows] if blend.ndim == 2 else blend
                parts[rows] += self.at_node(node, matrix, rows, own)
        return parts

    def of_probability(self, matrix: np.ndarray, label: int) -> np.ndarray:
        """Log-odds are rescaled to the change in probability from a typical row of the path."""
        network = self.network
        if not network.cumulative:
            return self.along_path(matrix, network.answers[:, [label]], np.ones(1))
        scores, ends = network.descend(matrix)
        typical = np.zeros_like(scores)
        for node, rows, _ in self._passing(ends, np.ones(network.n_nodes, bool)):
            typical[np.ix_(rows, self.centred(node).labels)] += self.centred(node).bias
        slopes = (1 - network.floor) * _secant_slopes(typical, scores, label)
        parts = self.of_scores(matrix, slopes)
        parts[:, -1] = network.probabilities_from(typical)[:, label]
        return parts

    def along_path(self, matrix: np.ndarray, answers: np.ndarray, blend: np.ndarray) -> np.ndarray:
        """Credit each node's columns with the change that it makes in a blend of its `answers`."""
        if blend.ndim == 2:
            return _by_class(matrix, blend, lambda r, b: self.along_path(matrix[r], answers, b))
        network, ends = self.network, self.network.descend(matrix)[1]
        worth, root = (answers @ blend)[network.neurons["answer"]], network.neurons_of(0)
        mean = np.average(worth[: len(root)], weights=root["rows"] + 1e-300)
        changes = worth - np.append(worth, mean)[network.callers[network.owners]]
        first, last = self._column_spans
        # Nodes of one column do the same for all the rows that end at one neuron.
        reached = np.bincount(ends, minlength=len(worth)) > 0
        places, neurons = np.arange(reached.sum()), np.flatnonzero(reached)
        by_end = np.zeros((len(places), matrix.shape[1] + 1))
        by_end[:, -1] = mean
        while len(places):
            nodes = network.owners[neurons]
            by_end[places, last[nodes]] += changes[neurons] * (first[nodes] >= last[nodes])
            places, neurons = places[nodes > 0], network.callers[nodes[nodes > 0]]
        parts = by_end.take((np.cumsum(reached) - 1)[ends], axis=0)
        for node, rows, neurons in self._passing(ends, first < last):
            if rules := rules_of(network, node):
                settling = deciding_tests(rules, matrix, rows)
                share = changes[neurons] / np.sum([own for _, own in settling], 0, np.int32)
                for column, own in settling:
                    np.add.at(parts[:, column], rows, own * share)
                continue
            leads, own = np.zeros(network.n_classes), worth[network.owners == node]
            leads[network.neurons_of(node)["label"]] = own - own.mean()
            pushes, change = self.at_node(node, matrix, rows, leads), changes[neurons, None]
            parts[rows] += _shares_by_push(pushes * np.sign(change)) * change
        return parts

    @cached_property
    def _column_spans(self) -> tuple[np.ndarray, np.ndarray]:
        """Each node's first column and its last, which is -1, the base's place, if it has none."""
        network, columns = self.network, factor_columns(self.network.terms)
        nodes = np.repeat(np.arange(network.n_nodes), network.nodes["n_terms"])
        first, last = np.full((2, network.n_nodes), [[len(self._fitted.schema.columns)], [-1]])
        np.minimum.at(first, nodes, columns.min(axis=1))
        np.maximum.at(last, nodes, columns.max(axis=1))
        return first, last

    def _passing(
        self, ends: np.ndarray, wanted: np.ndarray
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Each of the `wanted` nodes, with the rows that pass it and the neurons that they take."""
        network, neurons = self.network, ends.copy()
        depths = network.depths[network.owners]
        for depth in range(depths.max(), depths[wanted[network.owners]].min(initial=2**62) - 1, -1):
            rows = np.flatnonzero(depths[neurons] == depth)
            nodes = network.owners[neurons[rows]]
            for node in np.flatnonzero((np.bincount(nodes, minlength=len(wanted)) > 0) & wanted):
                passing = rows[nodes == node]
                yield int(node), passing, neurons[passing]
            neurons[rows] = network.callers[nodes]


def _shares_by_push(pushes: np.ndarray) -> np.ndarray:
    """Shares of a change that sum to 1, and are negative for a column that pushed against it."""
    pushes[:, -1] = ~pushes[:, :-1].any(axis=1)
    pushes = np.where((pushes > 0).any(axis=1, keepdims=True), pushes, -pushes)
    against, towards = np.minimum(pushes, 0), np.maximum(pushes, 0)
    against /= np.abs(pushes).sum(axis=1, keepdims=True)
    rest = (1 - against.sum(axis=1)) / towards.sum(axis=1)
    return against + towards * rest[:, None]


def _secant_slopes(start: np.ndarray, end: np.ndarray, label: int) -> np.ndarray:
    """Slopes whose product with `end - start` is exactly the change in the softmax of `label`.

    That softmax is p = 1 / sum(odds), with each class's odds against `label`, so it changes by
    -p(start) p(end) times the sum of the changes in the odds. Each of those is the change in the
    log-odds times the logarithmic mean of the odds.
    """
    logs = log_softmax(start, axis=1), log_softmax(end, axis=1)
    first, second = logs[0] + logs[1][:, [label]], logs[1] + logs[0][:, [label]]
    slopes = -np.exp(np.maximum(first, second)) * exprel(-np.abs(second - first))
    slopes[:, label] = 0
    slopes[:, label] = -slopes.sum(axis=1)
    return slopes
