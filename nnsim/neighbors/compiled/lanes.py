"""A vector of float32 lanes for numba, whose own vectoriser will not keep sums in registers.

The operations are plain LLVM IR, which LLVM lowers to whatever the processor has.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

# Two registers' worth, so that four running sums fit. Results do not depend on it.
WIDTH = 32 if binding.get_host_cpu_features().get("avx512f") else 16
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


class _Lanes(types.Type):  # type: ignore[misc]
    pass


_LANES = _Lanes("lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _call(builder: Any, name: str, *args: Any) -> Any:
    signature = ir.FunctionType(_VECTOR, [_VECTOR] * len(args))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{WIDTH}f32")
    return builder.call(function, args)


def _address(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(data, _VECTOR.as_pointer())


def _binary(result: Any, emit: Callable[[Any, Any, Any], Any]) -> Any:
    def operation(_: Any, a: Any, b: Any) -> Any:
        return result(a, b), lambda _, builder, __, args: emit(builder, *args)

    return intrinsic(operation)


def _load(_: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, row, args[0]), align=4, typ=_VECTOR)

    return _LANES(row), emit


def _store(_: Any, row: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[1], _address(context, builder, row, args[0]), align=4)

    return types.void(row, value), emit


def _splat(_: Any, value: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))

    return _LANES(types.float32), emit


def _multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    return _LANES(a, b, c), lambda _, builder, __, args: _call(builder, "fmuladd", *args)


def _lowest_bit(_: Any, mask: Any) -> Any:
    return mask(mask), lambda _, builder, __, args: builder.cttz(args[0], cgutils.true_bit)


def _mask(builder: Any, a: Any, b: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered("<=", a, b), ir.IntType(WIDTH))
    return builder.zext(bits, ir.IntType(64))


load = intrinsic(_load)
store = intrinsic(_store)
splat = intrinsic(_splat)
multiply_add = intrinsic(_multiply_add)
lowest_bit = intrinsic(_lowest_bit)
at_most = _binary(types.int64, _mask)  # one bit per lane
add = _binary(_LANES, lambda ir, a, b: ir.fadd(a, b))
apart = _binary(_LANES, lambda ir, a, b: _call(ir, "fabs", ir.fsub(a, b)))
minimum = _binary(_LANES, lambda ir, a, b: ir.select(ir.fcmp_ordered("<", a, b), a, b))
maximum = _binary(_LANES, lambda ir, a, b: ir.select(ir.fcmp_ordered(">", a, b), a, b))
