"""A small builder of ONNX graphs, in which a value is its name."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

Typed = tuple[str, int]  # A value and its element type.
DOUBLE, INT64 = TensorProto.DOUBLE, TensorProto.INT64


class Graph:
    """Nodes in order. Whatever is not a name becomes a constant, which loop bodies share."""

    def __init__(self, prefix: str) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._names = (f"{prefix}{number}" for number in count())

    def constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.int64) if array.dtype.kind in "iu" else array
        self.constants.append(numpy_helper.from_array(array, next(self._names)))
        return self.constants[-1].name

    def __call__(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        given = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        output = output or next(self._names)
        self.nodes.append(helper.make_node(operator, given, [output], **attributes))
        return output

    def filled(self, value: Any, *sizes: Any) -> str:
        """A tensor of one value; each size is a list or tensor of one number."""
        return self("Expand", value, self("Concat", *sizes, axis=0))

    def take(self, values: Any, places: str) -> str:
        """`values[places]` for a vector, far quicker than by Gather."""
        flat = self("GatherElements", values, self("Reshape", places, [-1]))
        return self("Reshape", flat, self("Shape", places))

    def total(self, *addends: str) -> str:
        """The sum along the first axis. Unlike ReduceSum, a running sum keeps the model's order."""
        return self("Gather", self("CumSum", self("Concat", *addends, axis=0), 0), -1)

    def count_below(self, points: str, first: Any, count: Any, x: str) -> str:
        """How many of the `count` ascending `points` from `first` on are below `x`, by halving."""
        below, before = self("Expand", 0, self("Shape", x)), np.subtract(first, 1)
        for power in reversed(range(int(np.max(count)).bit_length())):
            tried = self("Min", self("Add", below, 1 << power), count)
            is_below = self("Less", self.take(points, self("Add", before, tried)), x)
            below = self("Where", is_below, tried, below)
        return below

    def loop(
        self, steps: str, state: Sequence[Typed], body: Callable[..., tuple[Any, list[Typed]]]
    ) -> list[str]:
        """Repeat `body(step, *state)`, at most `steps` times if that is not "".

        The body returns whether to go on, and the new state followed by any values to stack.
        """
        outer, self.nodes = self.nodes, []
        kinds = [TensorProto.INT64, TensorProto.BOOL, *(kind for _, kind in state)]
        inputs = [(next(self._names), kind) for kind in kinds]
        go_on, results = body(inputs[0][0], *(name for name, _ in inputs[2:]))
        outputs = [(self("Identity", v), kind) for v, kind in [(go_on, kinds[1]), *results]]
        declared = [*_declared(inputs[:2], []), *_declared(inputs[2:], None)]
        graph = helper.make_graph(self.nodes, next(self._names), declared, _declared(outputs, None))
        self.nodes = outer
        names = [next(self._names) for _ in results]
        given = [steps, self.constant(True), *(name for name, _ in state)]
        self.nodes.append(helper.make_node("Loop", given, names, body=graph))
        return names


def _declared(values: Sequence[Typed], shape: list[int] | None) -> list[ValueInfoProto]:
    return [helper.make_tensor_value_info(name, kind, shape) for name, kind in values]
