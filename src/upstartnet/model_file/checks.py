"""Proving that a network is safe for the kernels, which check no bounds themselves.

`n_codes` is a schema's. Each check relies on those before it.
"""

from typing import Any

import numpy as np

from upstartnet.errors import InputError
from upstartnet.model.axis import CELL, DIFFERENCE, MONTH, RATIO, Axis
from upstartnet.model.effect import Effect
from upstartnet.model.layers import INPUT, NUMBER, LayerNetwork
from upstartnet.model.network import Network, Node
from upstartnet.model.routers import ABOVE, LEVEL, MISSING, ScoreSide, Test
from upstartnet.model.tree import TEST, Tree
from upstartnet.model.wiring import Wiring


def require(condition: Any, fault: str) -> None:
    """Raise `InputError` with `fault` unless `condition` holds everywhere."""
    if not (condition.all() if isinstance(condition, np.ndarray) else condition):
        raise InputError(fault)


def require_array(array: np.ndarray, shape: tuple[int, ...], name: str, dtype: Any = float) -> None:
    """Raise unless `array` has this shape and type, and holds finite numbers."""
    require(array.shape == shape and array.dtype == dtype, f"{name} have the wrong type or shape")
    for numbers in [array[field] for field in array.dtype.names] if array.dtype.names else [array]:
        require(np.isfinite(numbers), f"{name} hold a number that is not finite")


def are_shares(values: np.ndarray) -> bool:
    """Whether the last axis holds numbers from 0 to 1 that sum to 1."""
    slack = 1e-6
    return bool(_within(values, 0, 1 + slack).all() and (abs(values.sum(-1) - 1) < slack).all())


def _within(values: Any, low: Any, end: Any) -> np.ndarray:
    return (values >= low) & (values < end)


def check_network(network: Network, n_codes: np.ndarray, n_outputs: int) -> None:
    link = network.link
    require(0 <= link.floor < 1, "a floor is not a share of the probability")
    require(link.low <= link.high, "the bounds of the predictions are upside down")
    require(len(network.nodes) > 0, "a network has no nodes")
    for node in network.nodes:
        require_array(node.bias, (n_outputs,), "a node's biases")
        for effect in node.effects:
            _check_effect(effect, n_codes, n_outputs)
        subjects = {tuple(sorted(effect.quantities)) for effect in node.effects}
        require(len(subjects) == len(node.effects), "a node has the same effect twice")
        _check_router(node, n_codes, n_outputs)
    _check_wiring(network.wiring)


def _check_effect(effect: Effect, n_codes: np.ndarray, n_outputs: int) -> None:
    require(len(effect.axes) in (1, 2), "an effect has no axes, or too many")
    for axis in effect.axes:
        check_axis(axis, n_codes)
    slots = tuple(axis.n_slots for axis in effect.axes)
    require_array(effect.values, (*slots, n_outputs), "an effect's values")
    if (errors := effect.standard_errors) is not None:  # A value that was set by hand has none.
        require(errors.shape == effect.values.shape, "the standard errors have the wrong shape")
    for name, totals in vars(effect.tally).items() if effect.tally else ():
        if totals is not None:
            shape = slots if name in ("rows", "weights") else effect.values.shape
            require_array(totals.astype(float), shape, "an effect's tallies")


def check_axis(axis: Axis, n_codes: np.ndarray) -> None:
    quantity, knots, codes = axis.quantity, axis.knots, axis.codes
    is_paired = quantity.source in (DIFFERENCE, RATIO)
    has_other = quantity.other >= 0 if is_paired else quantity.other == -1
    require(CELL <= quantity.source <= MONTH and has_other, "an axis is of an unknown kind")
    columns = np.array(quantity.columns)
    require(_within(columns, 0, len(n_codes)), "an axis's column does not exist")
    suits = n_codes[columns] >= 0 if quantity.source == CELL else n_codes[columns] == 0
    require(suits, "an axis does not suit its column")
    require_array(knots, (knots.size,), "an axis's knots")
    require_array(codes, (codes.size,), "an axis's codes")
    with np.errstate(over="ignore"):
        widths = np.diff(knots)
        in_order = _within(widths, 0, np.inf).all() and (np.diff(codes) > 0).all()
    require(in_order and len(knots) > 0, "an axis's knots are missing or out of order")
    if axis.runs_on and len(widths):
        require(widths[0] > 0 and widths[-1] > 0, "an axis runs on from a step")
    if n_levels := n_codes[quantity.column]:
        exist = _within(codes, 0, n_levels) & (codes == np.floor(codes))
        require(len(knots) == 1 and exist.all(), "an axis's level does not exist")


def _check_router(node: Node, n_codes: np.ndarray, n_outputs: int) -> None:
    router = node.router
    sizes = len(node.consultants), len(node.branch_rows), len(node.branch_errors)
    require(set(sizes) == {router.n_branches} != {0}, "a node's branches do not match its router")
    if isinstance(router, Test):
        require(router.kind in (ABOVE, LEVEL, MISSING), "a test is of an unknown kind")
        columns, kinds = np.array([router.column]), np.array([router.kind])
        _check_reads(columns, kinds, np.array([router.value]), n_codes)
    elif isinstance(router, ScoreSide):
        require(n_outputs == 1 and np.isfinite(router.cut), "a node's cut is malformed")
    else:
        require(_within(np.array(router.classes), 0, n_outputs), "a branch's class does not exist")
        require_array(np.array(router.offsets, float), (router.n_branches,), "a node's offsets")


def _check_reads(
    columns: np.ndarray, kinds: np.ndarray, values: np.ndarray, n_codes: np.ndarray
) -> None:
    """Of tests or inputs. A LEVEL of a column of numbers is a special code."""
    require(_within(columns, 0, len(n_codes)), "a test's column does not exist")
    require(np.isfinite(values), "a test's value is not finite")
    n_levels = n_codes[columns]
    require(n_levels >= 0, "a test reads an ignored column")
    require(n_levels[(kinds == ABOVE) | (kinds == NUMBER)] == 0, "a test reads levels as numbers")
    exist = _within(values, 0, n_levels) & (values == np.floor(values))
    require(exist[(kinds == LEVEL) & (n_levels > 0)], "a test's level does not exist")


def _check_wiring(wiring: Wiring) -> None:
    require_array(wiring.n_branches, (wiring.n_branches.size,), "the nodes", np.int64)
    require(wiring.n_nodes > 0, "a network has no nodes")
    require(_within(wiring.n_branches, 1, wiring.consultants.size + 1), "a node has no branches")
    shape = (int(wiring.n_branches.sum()),)
    require_array(wiring.consultants, shape, "the consultants", np.int64)
    require_array(wiring.rows.astype(float), shape, "the branches' rows")
    require_array(wiring.errors.astype(float), shape, "the branches' errors")
    require(wiring.rows >= 0, "a branch has fewer than no rows")
    calling = wiring.consultants != -1
    consultants = wiring.consultants[calling]
    are_later = _within(consultants, wiring.owners[calling] + 1, wiring.n_nodes)
    require(are_later, "a consultant is not a later node")
    n_calls = np.bincount(consultants, minlength=wiring.n_nodes)
    require(n_calls[1:] == 1, "a node has no parent, or several")


def check_tree(tree: Tree, n_codes: np.ndarray, n_values: int) -> None:
    _check_wiring(tree.wiring)
    n_nodes, tests, first_tests = tree.wiring.n_nodes, tree.tests, tree.first_tests
    require(tree.wiring.n_branches == 2, "a test has other than two branches")
    require_array(tree.values, (2 * n_nodes, n_values), "a tree's values")
    require_array(tests, (tests.size,), "a tree's tests", TEST)
    require_array(first_tests, (n_nodes + 1,), "the places of a tree's tests", np.int64)
    are_inside = _within(first_tests, 0, len(tests) + 1).all()
    in_order = are_inside and (np.diff(first_tests) >= (n_nodes > 1)).all()
    require(in_order and np.ptp(first_tests) == len(tests), "a tree's tests do not add up")
    firsts = tests[first_tests[:-1]] if len(tests) else tests
    require(not firsts["is_alternative"].any(), "a rule starts with an alternative")
    require(tests["kind"] <= MISSING, "a test is of an unknown kind")
    _check_reads(tests["column"], tests["kind"], tests["value"], n_codes)


def check_layers(network: LayerNetwork, n_codes: np.ndarray, n_classes: int) -> None:
    wiring = network.wiring
    _check_wiring(wiring)
    require(len(network.layers) == wiring.n_nodes, "the layers do not match the nodes")
    require_array(network.values, (len(wiring.consultants), n_classes), "the answers")
    for layer, n_neurons in zip(network.layers, wiring.n_branches.tolist(), strict=True):
        inputs = layer.inputs
        require_array(layer.labels, (n_neurons,), "a layer's classes", np.int64)
        require(_within(layer.labels, 0, n_classes), "a neuron's class does not exist")
        require_array(inputs, (inputs.size,), "a layer's inputs", INPUT)
        require_array(layer.weights, (n_neurons, len(inputs)), "a layer's weights")
        require_array(layer.bias, (n_neurons,), "a layer's biases")
        require(_within(inputs["kind"], 0, NUMBER + 1), "an input is of an unknown kind")
        require(inputs["low"] <= inputs["high"], "an input's range is upside down")
        _check_reads(inputs["column"], inputs["kind"], inputs["value"], n_codes)
