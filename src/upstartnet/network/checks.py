"""Proving that a record is safe for the kernels, which check no bounds themselves."""

from typing import Any

import numpy as np

from upstartnet.errors import InputError
from upstartnet.network.layer import NEURON, NODE
from upstartnet.network.record import Network, lay_out_nodes
from upstartnet.network.tables import CELL, DIFFERENCE, MONTH, RATIO, Axis
from upstartnet.network.terms import COLUMN, FACTOR, LEVEL, MISSING, ONE, RAMP, STEP


def check_network(network: Network, n_codes: np.ndarray, n_classes: int) -> None:
    """Raise `InputError` unless `network` suits a schema's `n_codes` and that many classes."""
    # Each check relies on those before it.
    _check_arrays(network, n_classes)
    _check_layout(network, n_classes)
    _check_tree(network, n_classes)
    _check_answers(network)
    _check_factors(np.append(network.terms, network.tests), np.asarray(n_codes))
    _check_tests(network)
    _check_tables(network, np.asarray(n_codes))


def check_correction(network: Network, n_codes: np.ndarray, n_classes: int) -> None:
    """The same for one that `Corrections` laid out. It may test a number for a special code."""
    _check_arrays(network, n_classes)
    _check_tree(network, n_classes)
    tests = network.terms[:, 0].copy()
    require(network.neurons["rows"] >= 0, "a branch has fewer than no rows")
    is_number = np.isin(tests["column"], np.flatnonzero(n_codes == 0))
    tests["kind"][is_number & (tests["kind"] == LEVEL)] = STEP
    _check_factors(tests, n_codes)


def require(condition: Any, fault: str) -> None:
    """Raise `InputError` with `fault` unless `condition` holds everywhere."""
    if not np.all(condition):
        raise InputError(fault)


def _within(values: np.ndarray, low: Any, end: Any) -> np.ndarray:
    return (values >= low) & (values < end)


def _check_arrays(network: Network, n_classes: int) -> None:
    expected = {
        "nodes": (NODE, ()),
        "neurons": (NEURON, ()),
        "terms": (FACTOR, (2,)),
        "tests": (FACTOR, ()),
        "weights": (np.dtype(np.float64), ()),
        "answers": (np.dtype(np.float64), (n_classes,)),
    }
    for name, (dtype, row_shape) in expected.items():
        array = getattr(network, name)
        right = array.dtype == dtype and array.shape[1:] == row_shape
        require(right, f"the {name} have the wrong type or shape")
        for values in [array[field] for field in dtype.names] if dtype.names else [array]:
            require(np.isfinite(values), f"the {name} hold a number that is not finite")


def _check_layout(network: Network, n_classes: int) -> None:
    require(network.n_nodes > 0, "a network has no nodes")
    n_neurons, n_terms = network.nodes["n_neurons"], network.nodes["n_terms"]
    require(_within(n_neurons, 1, n_classes + 1), "a node has no neurons, or more than classes")
    require(_within(n_terms, 0, len(network.terms) + 1), "a node's count of terms is impossible")
    require(n_neurons.sum() == len(network.neurons), "the nodes and the neurons do not add up")
    require(n_terms.sum() == len(network.terms), "the nodes and the terms do not add up")
    require(n_neurons @ n_terms == len(network.weights), "the nodes and the weights do not add up")
    require(network.nodes == lay_out_nodes(n_neurons, n_terms), "the nodes overlap or leave holes")


def _check_tree(network: Network, n_classes: int) -> None:
    labels, owners = network.neurons["label"], network.owners
    require(_within(labels, 0, n_classes), "a neuron names a class that does not exist")
    require((np.diff(labels) > 0) | (np.diff(owners) > 0), "a node's classes are out of order")
    calling = network.neurons["consultant"] != -1
    consultants = network.neurons["consultant"][calling]
    later = _within(consultants, owners[calling] + 1, network.n_nodes)
    require(later, "a consultant is not a later node")
    calls = np.bincount(consultants, minlength=network.n_nodes)
    require(calls[1:] == 1, "a node has no parent, or several")


def _check_answers(network: Network) -> None:
    chosen, answers = network.neurons["answer"], network.answers
    require(0 <= network.floor < 1, "a floor is not a share of the probability")
    if network.cumulative:
        require(len(answers) == 0 and (chosen == -1).all(), "a cumulative network has answers")
        return
    require(_within(chosen, 0, len(answers)), "a neuron's answer does not exist")
    require(are_shares(answers), "an answer is not a set of probabilities")


def are_shares(values: np.ndarray) -> bool:
    """Whether the last axis holds numbers from 0 to 1 that sum to 1."""
    slack = 1e-6
    return bool(_within(values, 0, 1 + slack).all() and (abs(values.sum(-1) - 1) < slack).all())


def _check_factors(factors: np.ndarray, n_codes: np.ndarray) -> None:
    kinds = factors["kind"]
    require(_within(kinds, ONE, MISSING + 1), "a term is of an unknown kind")
    # The kernels fetch a cell even for a factor that is always one.
    require(_within(factors["column"], 0, len(n_codes)), "a term's column does not exist")
    codes = n_codes[factors["column"]]
    require(codes[kinds != ONE] >= 0, "a term reads an ignored column")
    require(codes[np.isin(kinds, (COLUMN, RAMP, STEP))] == 0, "a term reads levels as numbers")
    require(factors["low"] <= factors["high"], "a term's range is upside down")
    levels = factors["origin"][kinds == LEVEL]
    exist = _within(levels, 0, codes[kinds == LEVEL]) & (levels == np.floor(levels))
    require(exist, "a term's level does not exist")


def _check_tests(network: Network) -> None:
    kinds = network.tests["kind"]
    if len(kinds):
        require(network.cumulative and len(kinds) == network.n_nodes, "the tests do not add up")
        require(np.isin(kinds, (ONE, STEP, LEVEL, MISSING)), "a node's test is not a yes or no")
        require(network.nodes["n_neurons"][kinds != ONE] > 1, "a test has only one branch")


def _check_tables(network: Network, n_codes: np.ndarray) -> None:
    for node, tables in network.tables.items():
        require(network.cumulative and 0 <= node < network.n_nodes, "a table has no node")
        for table in tables:
            shape = network.nodes["n_neurons"][node], *(axis.n_slots for axis in table.axes)
            require(len(shape) in (2, 3) and table.values.shape == shape, "a table is misshapen")
            require(np.isfinite(table.values), "a table holds a number that is not finite")
            for axis in table.axes:
                _check_axis(axis, n_codes)


def _check_axis(axis: Axis, n_codes: np.ndarray) -> None:
    read, columns = axis.quantity, np.array(axis.quantity.columns)
    paired = read.source in (DIFFERENCE, RATIO)
    is_known = CELL <= read.source <= MONTH and (read.other >= 0 if paired else read.other == -1)
    require(is_known, "an axis is of an unknown kind")
    require(_within(columns, 0, len(n_codes)), "an axis's column does not exist")
    codes = n_codes[columns]
    require(codes >= 0 if read.source == CELL else codes == 0, "an axis does not suit its column")
    require(np.isfinite(np.r_[axis.knots, axis.exact]), "an axis has a number that is not finite")
    with np.errstate(over="ignore"):
        in_order = _within(np.diff(axis.knots), 0, np.inf).all() and (np.diff(axis.exact) > 0).all()
    require(in_order and len(axis.knots) > 0, "an axis's knots are missing or out of order")
    has_shares = axis.shares.shape == (axis.n_slots,) and are_shares(axis.shares)
    require(has_shares, "an axis's shares of the rows are wrong")
    if codes[0]:
        exist = _within(axis.exact, 0, codes[0]) & (axis.exact == np.floor(axis.exact))
        require(len(axis.knots) == 1 and exist.all(), "an axis's level does not exist")
