"""The whole graph: raw columns in, batches of bounded size inside, labels or numbers out."""

from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper

from upstartnet import __version__
from upstartnet.errors import InputError
from upstartnet.export.onnx.effects import EffectScores
from upstartnet.export.onnx.graph import DOUBLE, INT64, Graph, Typed
from upstartnet.export.onnx.trees import layer_values, tree_values
from upstartnet.export.plan import Plan
from upstartnet.fitted import AnyNetwork
from upstartnet.model.layers import LayerNetwork
from upstartnet.model.link import LARGEST_EXPONENT, Link
from upstartnet.model.network import Network
from upstartnet.table.column import Column

_OPSET, _ML_OPSET, _IR_VERSION = 17, 2, 8
_MOST_BYTES = 2_000_000_000  # Protocol buffers end at 2 GiB.
_CHUNK_CELLS = 1 << 18  # The doubles in the largest working tensor.
_MOST_CHUNK_ROWS = 4096


def takes_text(column: Column) -> bool:
    return column.kind == "category" and column.holds == "text"


def write_onnx(plan: Plan) -> ModelProto:
    columns = {index: plan.fitted.schema.columns[index] for index in plan.columns}
    names = {column.name for column in columns.values()}
    if "" in names:
        raise InputError("An ONNX input needs a name. Name that column and fit again.")
    g = Graph("_" * (1 + max(len(name) - len(name.lstrip("_")) for name in names)))
    encoded = {index: _encoded(g, column) for index, column in columns.items()}
    for index in plan.required:
        encoded[index] = _required(g, columns[index], index == plan.fitted.exposure)
    declare, outputs = helper.make_tensor_value_info, []
    for name, (value, kind, shape) in _outputs(g, plan, encoded).items():
        while name in names:  # Inputs and outputs share one set of names.
            name = f"output_{name}"
        outputs.append(declare(g("Identity", value, output=name), kind, shape))
    if (size := sum(constant.ByteSize() for constant in g.constants)) > _MOST_BYTES:
        raise InputError(
            f"This model needs {size:,} bytes, and an ONNX file holds {_MOST_BYTES:,}. "
            "Export it to C, or fit a smaller one with max_nodes or fewer networks."
        )
    inputs = [
        declare(column.name, TensorProto.STRING if takes_text(column) else DOUBLE, ["N", 1])
        for column in columns.values()
    ]
    return helper.make_model(
        helper.make_graph(g.nodes, "upstartnet", inputs, outputs, g.constants),
        opset_imports=[
            helper.make_opsetid("", _OPSET),
            helper.make_opsetid("ai.onnx.ml", _ML_OPSET),
        ],
        ir_version=_IR_VERSION,
        producer_name="upstartnet",
        producer_version=__version__,
    )


def _encoded(g: Graph, column: Column) -> str:
    if column.kind != "category":
        return column.name
    other = len(column.levels)
    if takes_text(column):
        spellings = column.spellings | {"": other + 1}
        places = g(
            "LabelEncoder",
            column.name,
            domain="ai.onnx.ml",
            keys_strings=list(spellings),
            values_int64s=list(spellings.values()),
            default_int64=other,
        )
        return g("Gather", np.append(np.arange(other + 1.0), np.nan), places)

    # LabelEncoder would round numbers to single precision.
    order = np.argsort(column.level_values)
    values = g.constant(np.append(np.array(column.level_values)[order], np.nan))
    place = g.count_below(values, 0, other, column.name)
    code = g.take(np.append(order, other).astype(float), place)
    code = g("Where", g("Equal", g.take(values, place), column.name), code, float(other))
    return g("Where", g("IsNaN", column.name), np.nan, code)


def _required(g: Graph, column: Column, is_exposure: bool) -> str:
    """ONNX cannot raise an error, but an index out of bounds does, and names its operator."""
    is_sound = g("GreaterOrEqual", column.name, 0.0 if is_exposure else -np.inf)
    problem = f"Column {column.name} has a gap" + " or a negative number" * is_exposure
    zero = g("Gather", [0.0], g("Cast", g("Not", is_sound), to=INT64), name=problem)
    return g("Add", column.name, zero)


def _outputs(g: Graph, plan: Plan, encoded: dict[int, str]) -> dict[str, tuple[str, int, list]]:
    """Each one's value, type and shape."""
    fitted, matrix = plan.fitted, g("Concat", *encoded.values(), axis=1)
    answers = _in_chunks(g, plan, matrix, lambda cells: _answers(g, plan, cells), plan.n_answers)
    if fitted.is_regression:
        if fitted.exposure is not None:
            answers = g("Mul", answers, encoded[fitted.exposure])
        return {"prediction": (g("Squeeze", answers, [1]), DOUBLE, ["N"])}
    points = ""
    if scale := fitted.scale:
        card = plan.members[0].network
        scores = _in_chunks(g, plan, matrix, lambda cells: _values(g, plan, card, cells), 1)
        points = g("Mul", g("Squeeze", scores, [1]), float(plan.points_per_score))
        points = g("Round", g("Add", float(scale.offset), points))
    if cut := plan.cut:
        measured = points if cut.in_points else g("Gather", answers, cut.label, axis=1)
        top = g("Where", g("GreaterOrEqual", measured, cut.threshold), cut.label, 1 - cut.label)
    else:
        top = g("ArgMax", answers, axis=1, keepdims=0)
    labels = np.array(fitted.classes.tolist())
    if labels.dtype.kind not in "bif":
        labels = np.array([str(label) for label in fitted.classes], object)
    outputs: dict[str, tuple[str, int, list]] = {
        "label": (g("Gather", labels, top), helper.np_dtype_to_tensor_dtype(labels.dtype), ["N"]),
        "probabilities": (answers, DOUBLE, ["N", plan.n_answers]),
    }
    if points:
        outputs["points"] = g("Cast", points, to=INT64), INT64, ["N"]
    return outputs


def _answers(g: Graph, plan: Plan, cells: str) -> str:
    """With shape `(answers, rows)`, from `cells` with shape `(columns, rows)`."""
    total: Any = 0.0
    for network, vote, link in plan.members:
        values = _values(g, plan, network, cells)
        total = g("Add", total, g("Mul", _linked(g, link, values) if link else values, vote))
    return total


def _values(g: Graph, plan: Plan, network: AnyNetwork, cells: str) -> str:
    """What a network and any corrections give each row, with shape `(outputs, rows)`."""
    if isinstance(network, Network):
        parts = [g("Unsqueeze", EffectScores(g, network, cells, plan.columns).scores(), [0])]
    elif isinstance(network, LayerNetwork):
        parts = [layer_values(g, network, cells, plan.columns)]
    else:
        parts = [tree_values(g, [network], cells, plan.columns)]
    if plan.fitted.corrections:
        parts.append(tree_values(g, plan.fitted.corrections, cells, plan.columns))
    return g.total(*parts)


def _linked(g: Graph, link: Link, scores: str) -> str:
    if not link.has_classes:
        numbers = g("Exp", g("Min", scores, LARGEST_EXPONENT)) if link.name == "log" else scores
        return g("Min", g("Max", numbers, float(link.low)), float(link.high))
    if link.name == "logit":
        scores = g("Pad", scores, [1, 0, 0, 0])  # The first class scores 0.
    odds = g("Exp", g("Sub", scores, g("ReduceMax", scores, axes=[0])))
    n_classes = g("Cast", g("Shape", scores, end=1), to=DOUBLE)
    shares = g("Mul", g("Div", odds, g.total(odds)), 1.0 - link.floor)
    return g("Add", shares, g("Div", float(link.floor), n_classes))


def _cells_a_row(plan: Plan) -> int:
    """In the largest working tensor."""
    sizes = [len(plan.columns), plan.n_answers * (1 + len(plan.fitted.corrections))]
    for network in plan.fitted.networks:
        if isinstance(network, Network):
            sizes.append(network.n_effects * max(network.n_outputs, 2))
        elif isinstance(network, LayerNetwork):
            sizes += [len(layer.inputs) * plan.n_answers for layer in network.layers]
    return max(sizes)


def _in_chunks(g: Graph, plan: Plan, matrix: str, answer: Callable[[str], str], width: int) -> str:
    """`answer(cells)` on equal chunks, of which the last is padded with copies of a row."""
    most_rows = min(max(_CHUNK_CELLS // _cells_a_row(plan), 1), _MOST_CHUNK_ROWS)
    n_rows = g("Gather", g("Shape", matrix), 0)
    last = g("Sub", g("Max", n_rows, 1), 1)
    n_chunks = g("Add", g("Div", last, most_rows), 1)
    size = g("Add", g("Div", last, n_chunks), 1)
    # One more row gives even an empty batch something to pad with.
    padded = g("Concat", matrix, np.zeros((1, len(plan.columns))), axis=0)

    def step(chunk: str) -> tuple[Any, list[Typed]]:
        rows = g("Min", g("Add", g("Range", 0, size, 1), g("Mul", chunk, size)), n_rows)
        answers = answer(g("Transpose", g("Gather", padded, rows)))
        return True, [(g("Transpose", answers), DOUBLE)]

    stacked = g("Reshape", g.loop(n_chunks, [], step)[0], [-1, width])
    return g("Slice", stacked, [0], g("Unsqueeze", n_rows, [0]))
