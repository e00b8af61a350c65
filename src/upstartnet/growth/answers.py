"""Probabilities for a network that is not cumulative, from the training counts of each branch."""

from dataclasses import replace

import numpy as np

from upstartnet.network.record import Network
from upstartnet.training.rows import Sample, TrainingTable

_CHUNK_ROWS = 32_768
_LEAD = 1.001  # How far the node's own answer is kept above the next class.


def _neurons_by_depth(network: Network) -> list[np.ndarray]:
    depths = network.depths[network.owners]
    return np.split(np.argsort(depths, kind="stable"), np.cumsum(np.bincount(depths))[:-1])


def branch_counts(network: Network, table: TrainingTable, sample: Sample) -> np.ndarray:
    """The weight of each class among the rows routed to each neuron."""
    chunks = np.array_split(sample.rows, len(sample) // _CHUNK_ROWS + 1)
    ends = np.concatenate([network.descend(table.matrix[rows])[1] for rows in chunks])
    shape = len(network.neurons), table.n_classes
    cells = ends * table.n_classes + sample.labels
    counts = np.bincount(cells, sample.weights, shape[0] * shape[1]).reshape(shape)
    for neurons in reversed(_neurons_by_depth(network)[1:]):
        np.add.at(counts, network.callers[network.owners[neurons]], counts[neurons])
    return counts


def _smoothed(network: Network, counts: np.ndarray, smoothing: float) -> np.ndarray:
    """Class shares, as if each branch had `smoothing` more weight, shared as in its parent."""
    shares = np.empty((len(counts) + 1, counts.shape[1]))
    overall = counts[: network.nodes["n_neurons"][0]].sum(axis=0)
    shares[-1] = overall / overall.sum()  # Where the root's caller, -1, points.
    for neurons in _neurons_by_depth(network):
        blended = counts[neurons] + smoothing * shares[network.callers[network.owners[neurons]]]
        shares[neurons] = blended / blended.sum(axis=1, keepdims=True)
    return shares[:-1]


def majority_labels(network: Network, counts: np.ndarray) -> np.ndarray:
    """Each branch's heaviest class; its parent's shares settle a tie."""
    lightest = counts[counts > 0].min()
    return _smoothed(network, counts, lightest / 2).argmax(axis=1)


def with_answers(
    network: Network, counts: np.ndarray, named: np.ndarray, smoothing: float
) -> Network:
    """Give each neuron its smoothed shares, with the class in `named` kept on top."""
    shares, own = _smoothed(network, counts, smoothing), (np.arange(len(counts)), named)
    own_share = shares[own]
    shares[own] = 0
    shares[own] = np.maximum(own_share, shares.max(axis=1) * _LEAD)
    neurons = network.neurons.copy()
    neurons["answer"], neurons["rows"] = own[0], counts.sum(axis=1)
    neurons["errors"] = np.maximum(neurons["rows"] - counts[own], 0)
    return replace(network, neurons=neurons, answers=shares / shares.sum(axis=1, keepdims=True))
