"""A model as an ONNX file: raw columns in, batches of bounded size inside, labels out."""

from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper

from upstartnet import __version__
from upstartnet.errors import InputError
from upstartnet.export.onnx_graph import Graph, Typed
from upstartnet.export.onnx_networks import DOUBLE, Networks
from upstartnet.export.plan import Plan, plan_of
from upstartnet.fitted import Fitted
from upstartnet.table.column import Column

OUTPUTS = ("label", "probabilities")
_OPSET, _ML_OPSET, _IR_VERSION = 17, 2, 8
_MOST_BYTES = 2_000_000_000  # Protocol buffers end at 2 GiB.
_CHUNK_CELLS = 1 << 19  # The doubles in the largest working tensor.
_MOST_CHUNK_ROWS = 4096


def takes_text(column: Column) -> bool:
    return column.kind == "category" and column.holds == "text"


def write_onnx(fitted: Fitted) -> ModelProto:
    plan = plan_of(fitted)
    # A model that reads no column still needs an input, to count the rows.
    columns = [fitted.schema.columns[index] for index in plan.columns or [0]]
    _check_names(columns)
    g = Graph("_" * (1 + max(len(c.name) - len(c.name.lstrip("_")) for c in columns)))
    matrix = g("Concat", *(_encoded(g, column) for column in columns), axis=1)
    probabilities = g("Identity", _scored_in_chunks(g, plan, matrix), name="probabilities")
    labels = _labels(fitted.classes)
    g("Gather", labels, g("ArgMax", probabilities, axis=1, keepdims=0), name="label")
    if (size := sum(constant.ByteSize() for constant in g.constants)) > _MOST_BYTES:
        raise InputError(
            f"This model needs {size:,} bytes, and an ONNX file holds {_MOST_BYTES:,}. "
            "Export it to C, or fit a smaller one with max_nodes or fewer networks."
        )
    declare = helper.make_tensor_value_info
    inputs = [
        declare(column.name, TensorProto.STRING if takes_text(column) else DOUBLE, ["N", 1])
        for column in columns
    ]
    outputs = [
        declare("label", helper.np_dtype_to_tensor_dtype(labels.dtype), ["N"]),
        declare("probabilities", DOUBLE, ["N", plan.n_classes]),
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


def _check_names(columns: list[Column]) -> None:
    for column in columns:
        if column.name in ("", *OUTPUTS):
            raise InputError(
                f"An ONNX input cannot be named {column.name!r}: it needs a name other than those "
                "of the outputs, 'label' and 'probabilities'. Rename that column and fit again, "
                "or export to SQL or C."
            )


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

    # LabelEncoder would round numbers to single precision, so each level is compared in turn.
    def step(code: str, codes: str) -> tuple[Any, list[Typed]]:
        matches = g("Equal", column.name, g("Gather", np.array(column.level_values), code))
        return True, [(g("Where", matches, g("Cast", code, to=DOUBLE), codes), DOUBLE)]

    unmatched = g("Where", g("IsNaN", column.name), np.nan, float(other))
    return g.loop(g.constant(other), [(unmatched, DOUBLE)], step)[0]


def _scored_in_chunks(g: Graph, plan: Plan, matrix: str) -> str:
    """Probabilities, from equal chunks of which the last is padded with copies of one row."""
    nodes = [node for member in plan.members for node in member.nodes]
    widths = [(len(node.pairs) + 2) * max(len(node.labels), 2) for node in nodes]
    widest = max(len(plan.columns), plan.n_classes, *widths)
    most_rows = min(max(_CHUNK_CELLS // widest, 1), _MOST_CHUNK_ROWS)
    n_rows = g("Gather", g("Shape", matrix), 0)
    last = g("Sub", g("Max", n_rows, 1), 1)
    n_chunks = g("Add", g("Div", last, most_rows), 1)
    size = g("Add", g("Div", last, n_chunks), 1)
    # One more row gives even an empty batch something to pad with.
    padded = g("Concat", matrix, np.zeros((1, max(len(plan.columns), 1))), axis=0)
    networks = Networks(g, plan)

    def step(chunk: str) -> tuple[Any, list[Typed]]:
        rows = g("Min", g("Add", g("Range", 0, size, 1), g("Mul", chunk, size)), n_rows)
        cells, total = g("Transpose", g("Gather", padded, rows)), None
        for member in plan.members:
            share = g("Mul", networks.probabilities(member, cells, g("Shape", rows)), member.vote)
            total = g("Add", total, share) if total else share
        return True, [(g("Transpose", total), DOUBLE)]

    stacked = g("Reshape", g.loop(n_chunks, [], step)[0], [-1, plan.n_classes])
    return g("Slice", stacked, [0], g("Unsqueeze", n_rows, [0]))
