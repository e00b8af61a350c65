"""A model as an ONNX file: raw columns in, batches of bounded size inside, labels out."""

from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper

from upstartnet import __version__
from upstartnet.errors import InputError
from upstartnet.export.onnx_graph import DOUBLE, INT64, Graph, Typed
from upstartnet.export.onnx_networks import Networks
from upstartnet.export.onnx_tables import count_below
from upstartnet.export.plan import Plan
from upstartnet.table.column import Column

_OPSET, _ML_OPSET, _IR_VERSION = 17, 2, 8
_MOST_BYTES = 2_000_000_000  # Protocol buffers end at 2 GiB.
_CHUNK_CELLS = 1 << 19  # The doubles in the largest working tensor.
_MOST_CHUNK_ROWS = 4096


def takes_text(column: Column) -> bool:
    return column.kind == "category" and column.holds == "text"


def write_onnx(plan: Plan) -> ModelProto:
    # A model that reads no column still needs an input, to count the rows.
    columns = [plan.fitted.schema.columns[index] for index in plan.columns or [0]]
    taken = {column.name for column in columns}
    if "" in taken:
        raise InputError("An ONNX input needs a name. Name that column and fit again.")
    g = Graph("_" * (1 + max(len(c.name) - len(c.name.lstrip("_")) for c in columns)))
    matrix = g("Concat", *(_encoded(g, column) for column in columns), axis=1)
    declare, outputs = helper.make_tensor_value_info, []
    for name, (value, kind, shape) in _outputs(g, plan, matrix).items():
        while name in taken:  # Inputs and outputs share one set of names.
            name = f"output_{name}"
        outputs.append(declare(g("Identity", value, name=name), kind, shape))
    if (size := sum(constant.ByteSize() for constant in g.constants)) > _MOST_BYTES:
        raise InputError(
            f"This model needs {size:,} bytes, and an ONNX file holds {_MOST_BYTES:,}. "
            "Export it to C, or fit a smaller one with max_nodes or fewer networks."
        )
    inputs = [
        declare(column.name, TensorProto.STRING if takes_text(column) else DOUBLE, ["N", 1])
        for column in columns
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


def _outputs(g: Graph, plan: Plan, matrix: str) -> dict[str, tuple[str, int, list[Any]]]:
    fitted, networks = plan.fitted, Networks(g, plan)

    def scores(cells: str, n_rows: str) -> str:
        return networks.answers(plan.members[0], cells, n_rows)

    def votes(cells: str, n_rows: str) -> str:
        total = None
        for member in plan.members:
            shares = networks.answers(member, cells, n_rows)
            shares = networks.softmax(shares, member.floor) if member.gives_scores else shares
            shares = g("Mul", shares, member.vote)
            total = g("Add", total, shares) if total else shares
        return str(total)

    if fitted.is_regression:
        score = g("Gather", _in_chunks(g, plan, matrix, scores), 1, axis=1)
        return {"prediction": (g("Exp", score) if fitted.has_log_link else score, DOUBLE, ["N"])}
    shares, labels = _in_chunks(g, plan, matrix, votes), _labels(fitted.classes)
    if cut := plan.cut:
        reaches = g("GreaterOrEqual", g("Gather", shares, cut.positive, axis=1), cut.threshold)
        top = g("Where", reaches, cut.positive, 1 - cut.positive)
    else:
        top = g("ArgMax", shares, axis=1, keepdims=0)
    outputs: dict[str, tuple[str, int, list[Any]]] = {
        "label": (g("Gather", labels, top), helper.np_dtype_to_tensor_dtype(labels.dtype), ["N"]),
        "probabilities": (shares, DOUBLE, ["N", plan.n_classes]),
    }
    if scale := plan.scale:
        both = _in_chunks(g, plan, matrix, scores)
        lead = g(
            "Sub", *(g("Gather", both, k, axis=1) for k in (scale.positive, 1 - scale.positive))
        )
        points = g("Round", g("Sub", float(scale.offset), g("Mul", lead, float(scale.factor))))
        outputs["points"] = g("Cast", points, to=INT64), INT64, ["N"]
    return outputs


def _labels(classes: np.ndarray) -> np.ndarray:
    labels = np.array(classes.tolist())
    if labels.dtype.kind in "bif":
        return labels
    return np.array([str(label) for label in classes], object)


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
    place = count_below(g, values, 0, other, other, column.name)
    code = g.take(np.append(order, other).astype(float), place)
    code = g("Where", g("Equal", g.take(values, place), column.name), code, float(other))
    return g("Where", g("IsNaN", column.name), np.nan, code)


def _in_chunks(g: Graph, plan: Plan, matrix: str, answer: Callable[[str, str], str]) -> str:
    """`answer(cells, n_rows)` on equal chunks, of which the last is padded with copies of a row."""
    widths = [(len(n.pairs) + len(n.tables) + 2) * max(len(n.labels), 2) for n in plan.nodes]
    n_trees = len(plan.fitted.corrections)
    widest = max(len(plan.columns), plan.n_classes * (1 + n_trees), *widths)
    most_rows = min(max(_CHUNK_CELLS // widest, 1), _MOST_CHUNK_ROWS)
    n_rows = g("Gather", g("Shape", matrix), 0)
    last = g("Sub", g("Max", n_rows, 1), 1)
    n_chunks = g("Add", g("Div", last, most_rows), 1)
    size = g("Add", g("Div", last, n_chunks), 1)
    # One more row gives even an empty batch something to pad with.
    padded = g("Concat", matrix, np.zeros((1, max(len(plan.columns), 1))), axis=0)

    def step(chunk: str) -> tuple[Any, list[Typed]]:
        rows = g("Min", g("Add", g("Range", 0, size, 1), g("Mul", chunk, size)), n_rows)
        total = answer(g("Transpose", g("Gather", padded, rows)), g("Shape", rows))
        return True, [(g("Transpose", total), DOUBLE)]

    stacked = g("Reshape", g.loop(n_chunks, [], step)[0], [-1, plan.n_classes])
    return g("Slice", stacked, [0], g("Unsqueeze", n_rows, [0]))
