"""How much of a node's score each column accounts for.

A factor is measured from a reference value, and the bias takes up the rest. Measured from zero,
the low end of a ramp or the level with no weight could never be the reason for anything.
"""

import numpy as np
from scipy.sparse import csr_array

from upstartnet.network.layer import Layer, term_values
from upstartnet.network.record import Network
from upstartnet.network.terms import COLUMN, LEVEL, MISSING, ONE, RAMP, STEP, as_terms
from upstartnet.table.schema import Schema

_RAMP_VARIANCE = 0.15  # About that of a ramp between two quantiles.
_STEP_VARIANCE = 0.25  # That of a step at the median.


def references(network: Network, schema: Schema) -> np.ndarray:
    """The value of each of the network's factors on a typical row, as far as the model knows it."""
    terms, kinds = network.terms, network.terms["kind"]
    typical = terms["gap"].copy()  # Training fills a gap with the factor's value at the mean.
    typical[kinds == ONE] = 1.0
    if not network.cumulative:  # A rule sends gaps to whichever side suits them.
        typical[kinds == STEP] = 0.5
    missing, levels = terms[kinds == MISSING], terms[kinds == LEVEL]
    columns = schema.columns
    typical[kinds == MISSING] = [columns[index].gaps for index in missing["column"].tolist()]
    typical[kinds == LEVEL] = [
        columns[index].shares[int(code)] for index, code in levels[["column", "origin"]].tolist()
    ]
    return typical


def factor_columns(terms: np.ndarray) -> np.ndarray:
    """The two columns that share each term; a plain term names its own twice."""
    return np.where(terms["kind"] == ONE, terms["column"][:, ::-1], terms["column"])


def factor_values(matrix: np.ndarray, rows: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """With shape `(terms, 2, rows)`."""
    return term_values(matrix, rows, as_terms(terms.ravel())).reshape(len(terms), 2, len(rows))


def weight_places(network: Network) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each non-zero weight: its index, its neuron's and its term's."""
    places = np.flatnonzero(network.weights)
    sizes = network.nodes["n_neurons"] * network.nodes["n_terms"]
    nodes = network.nodes[np.repeat(np.arange(network.n_nodes), sizes)[places]]
    neuron, term = np.divmod(places - nodes["first_weight"], nodes["n_terms"])
    return places, nodes["first_neuron"] + neuron, nodes["first_term"] + term


def term_strengths(network: Network, typical: np.ndarray) -> np.ndarray:
    """Roughly how far each term of the network moves its node's scores apart."""
    places, _, terms = weight_places(network)
    weights, n_terms = network.weights[places], len(network.terms)
    n_neurons = np.repeat(network.nodes["n_neurons"], network.nodes["n_terms"])
    if network.cumulative:  # The classes that a node lacks count as weights of zero.
        n_neurons[:] = network.n_classes
    means = np.bincount(terms, weights, n_terms) / n_neurons
    variances = np.bincount(terms, weights**2, n_terms) / n_neurons - means**2
    kinds = network.terms["kind"]
    # A softmax node centres a column unless it has just two values, which become 0 and 1.
    two_valued = network.cumulative & (typical > 0)
    standardised = (kinds == ONE) | ((kinds == COLUMN) & ~two_valued)
    spreads = np.where(standardised, 1.0, np.maximum(typical * (1 - typical), 0.002))
    spreads[kinds == RAMP], spreads[kinds == STEP] = _RAMP_VARIANCE, _STEP_VARIANCE
    return np.sqrt(np.maximum(variances, 0) * spreads.prod(axis=1))


def node_columns(network: Network, typical: np.ndarray, n_columns: int) -> csr_array:
    """Each column's share in each node's decision, with shape `(nodes, columns)`."""
    owners = np.repeat(np.arange(network.n_nodes), network.nodes["n_terms"])
    one_term_each = network.nodes["n_terms"].max() <= 1
    strengths = np.ones(len(owners)) if one_term_each else term_strengths(network, typical)
    totals = np.bincount(owners, strengths, network.n_nodes)[owners]
    halves = strengths / np.where(totals > 0, 2 * totals, 1)
    return csr_array(
        (halves.repeat(2), (owners.repeat(2), factor_columns(network.terms).ravel())),
        shape=(network.n_nodes, n_columns),
    )


class Effects:
    """One layer's scores as a bias plus one contribution for each of `columns`."""

    def __init__(self, layer: Layer, typical: np.ndarray) -> None:
        weighed = layer.weights.any(axis=0)
        self.labels = layer.labels
        self._terms, self._weights = layer.terms[weighed], layer.weights[:, weighed]
        self._typical = typical[weighed][:, :, None]
        self.bias = layer.bias + self._weights @ typical[weighed].prod(axis=1)
        owners = factor_columns(self._terms).ravel()
        self._order = np.argsort(owners, kind="stable")
        self.columns, self._starts = np.unique(owners[self._order], return_index=True)

    def contributions(self, matrix: np.ndarray, rows: np.ndarray, blends: np.ndarray) -> np.ndarray:
        """To each row's own blend of class scores, `blends[row]`; shape `(rows, columns)`."""
        if not len(self.columns):
            return np.zeros((len(rows), 0))
        values = factor_values(matrix, rows, self._terms)
        # The Shapley split of a product; the two parts add up to its distance from the reference.
        parts = (values - self._typical) * (values + self._typical)[:, ::-1] / 2
        parts *= (self._weights.T @ blends[:, self.labels].T)[:, None]
        return np.add.reduceat(parts.reshape(-1, len(rows))[self._order], self._starts).T


class NetworkEffects:
    """The `Effects` of a network's nodes, each made when it is first asked for."""

    def __init__(self, network: Network, schema: Schema) -> None:
        self._network = network
        self._typical = references(network, schema)
        self._made: dict[int, Effects] = {}

    def __getitem__(self, node: int) -> Effects:
        if node not in self._made:
            layer, first = self._network.layer(node), self._network.nodes["first_term"][node]
            self._made[node] = Effects(layer, self._typical[first : first + len(layer.terms)])
        return self._made[node]


def scoring_nodes(network: Network, node: int) -> list[int]:
    """The nodes whose weights make up the scores at `node`, which comes last."""
    nodes = [node]
    while network.cumulative and nodes[0] > 0:
        nodes.insert(0, int(network.parents[nodes[0]]))
    return nodes
