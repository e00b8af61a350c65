"""Vector arithmetic that LLVM does not find by itself. It imports Numba, so it is imported late."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


def _typed(_: Any, target: Any, to: Any, source: Any, start: Any, factor: Any, count: Any) -> Any:
    """`target.flat[to:][:count] += factor * source.flat[start:][:count]`, for a literal count."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        lanes = ir.VectorType(ir.FloatType(), count.literal_value)

        def address(place: int) -> Any:
            array = context.make_array(signature.args[place])(context, builder, arguments[place])
            first = builder.gep(array.data, [arguments[place + 1]])
            return builder.bitcast(first, lanes.as_pointer())

        factors = ir.Constant(lanes, ir.Undefined)
        for lane in range(lanes.count):
            factors = builder.insert_element(factors, arguments[4], ir.IntType(32)(lane))
        added = builder.fmul(factors, builder.load(address(2), align=4))
        builder.store(builder.fadd(builder.load(address(0), align=4), added), address(0), align=4)

    return types.void(target, types.int64, source, types.int64, types.float32, count), generate


add_lanes: Any = intrinsic(prefer_literal=True)(_typed)
