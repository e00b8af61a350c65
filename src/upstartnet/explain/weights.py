"""A model's non-zero weights as a tidy frame."""

import numpy as np
import pandas as pd

from upstartnet.explain.importances import weight_places
from upstartnet.explain.names import term_names, unit_scales
from upstartnet.explain.spelling import table_terms
from upstartnet.fitted import Fitted
from upstartnet.network.record import Network
from upstartnet.network.terms import COLUMN, ONE
from upstartnet.table.schema import Schema


def weight_frame(fitted: Fitted, bias: bool = False) -> pd.DataFrame:
    """Columns `node`, `class`, `term` and `weight`, after `network` if there are several."""
    networks = (*fitted.networks, *fitted.corrections)
    terms = np.concatenate([network.terms for network in networks])
    names = np.array(term_names(terms, fitted.schema), dtype=object)
    owns = np.split(names, np.cumsum([len(network.terms) for network in networks]))
    lines = [_lines(n, fitted.schema, own, bias) for n, own in zip(networks, owns, strict=False)]
    nodes, labels, terms, weights = map(np.concatenate, zip(*lines, strict=True))
    columns = {
        "network": np.repeat(np.arange(len(lines)), [len(own[0]) for own in lines]),
        "node": nodes,
        "class": fitted.classes[labels],
        "term": pd.Series(terms, dtype=str),
        "weight": weights,
    }
    frame = pd.DataFrame(columns)
    if fitted.is_regression:  # Its first class always scores 0.
        frame = frame[(labels > 0) | (weights != 0)].drop(columns="class").reset_index(drop=True)
    return frame if len(networks) > 1 else frame.drop(columns="network")


def _lines(network: Network, schema: Schema, names: np.ndarray, bias: bool) -> list[np.ndarray]:
    """Each weight's node, class, term and amount."""
    places, neurons, held = weight_places(network)
    weights, terms = network.weights[places], network.terms[held]
    parts = [(neurons, names[held], weights * unit_scales(terms, schema))]
    # A lone column's weight is for each of its own units, so its centre moves into the bias.
    lone = (terms["kind"] == COLUMN) & (terms["kind"][:, ::-1] == ONE)
    centres = np.where(lone, terms["origin"] * terms["slope"], 0).sum(axis=1)
    biases = network.neurons["bias"] - np.bincount(neurons, weights * centres, len(network.neurons))
    for node, tables in network.tables.items():
        first = network.nodes["first_neuron"][node]
        for table in tables:
            spelled, increments = table_terms(table, schema)
            own, term = np.nonzero(increments[:, 1:])
            parts.append((first + own, spelled[term + 1], increments[own, term + 1]))
            biases[first : first + len(increments)] += increments[:, 0]
    if bias:
        parts.insert(0, (np.arange(len(biases)), np.full(len(biases), "bias", object), biases))
    neurons, names, weights = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(neurons, kind="stable")
    fields = network.owners[neurons], network.neurons["label"][neurons], names, weights
    return [field[order] for field in fields]
