"""A vector of float32 lanes for numba, whose own vectoriser will not keep sums in registers.

The operations are plain LLVM IR, which LLVM lowers to whatever the processor has.
"""

from collections.abc import Callable, Sequence
from typing import Any, cast

from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic, models, register_model

# Two registers' worth, so that four running sums fit. Results do not depend on it.
WIDTH = 32 if binding.get_host_cpu_features().get("avx512f") else 16
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)

Lanes = Any  # a vector, which exists only inside compiled code
Context = Any  # numba's, passed to each function that emits code
Operation = Callable[..., Lanes]
Definition = tuple[object, Callable[..., object]]  # a signature, and the function that emits code


class _Lanes(types.Type):  # type: ignore[misc]
    pass


_LANES = _Lanes("lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _call(builder: ir.IRBuilder, name: str, *args: ir.Value) -> ir.Value:
    signature = ir.FunctionType(_VECTOR, [_VECTOR] * len(args))
    function = builder.module.declare_intrinsic(f"llvm.{name}.v{WIDTH}f32", fnty=signature)
    return builder.call(function, args)


def _address(
    context: Context, builder: ir.IRBuilder, kind: types.Type, array: ir.Value
) -> ir.Value:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(data, _VECTOR.as_pointer())


def _binary(result: Callable[..., object], emit: Callable[..., ir.Value]) -> Operation:
    def operation(_: object, a: types.Type, b: types.Type) -> Definition:
        return result(a, b), lambda _, builder, __, args: emit(builder, *args)

    return cast(Operation, intrinsic(operation))


def _load(_: object, row: types.Type) -> Definition:
    def emit(
        context: Context, builder: ir.IRBuilder, _: object, args: Sequence[ir.Value]
    ) -> ir.Value:
        return builder.load(_address(context, builder, row, args[0]), align=4, typ=_VECTOR)

    return _LANES(row), emit


def _store(_: object, row: types.Type, value: types.Type) -> Definition:
    def emit(context: Context, builder: ir.IRBuilder, _: object, args: Sequence[ir.Value]) -> None:
        builder.store(args[1], _address(context, builder, row, args[0]), align=4)

    return types.void(row, value), emit


def _splat(_: object, value: types.Type) -> Definition:
    def emit(_: object, builder: ir.IRBuilder, __: object, args: Sequence[ir.Value]) -> ir.Value:
        first = builder.insert_element(_VECTOR(None), args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))

    return _LANES(types.float32), emit


def _multiply_add(_: object, a: types.Type, b: types.Type, c: types.Type) -> Definition:
    return _LANES(a, b, c), lambda _, builder, __, args: _call(builder, "fmuladd", *args)


def _lowest_bit(_: object, mask: types.Type) -> Definition:
    return mask(mask), lambda _, builder, __, args: builder.cttz(args[0], ir.IntType(1)(1))


def _bit_count(_: object, mask: types.Type) -> Definition:
    return mask(mask), lambda _, builder, __, args: builder.ctpop(args[0])


def _mask(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    bits = builder.bitcast(builder.fcmp_ordered("<=", a, b), ir.IntType(WIDTH))
    return builder.zext(bits, ir.IntType(64))


load = intrinsic(_load)
store = intrinsic(_store)
splat = intrinsic(_splat)
multiply_add = intrinsic(_multiply_add)
lowest_bit = intrinsic(_lowest_bit)
bit_count = intrinsic(_bit_count)
at_most = _binary(types.int64, _mask)  # one bit per lane
add = _binary(_LANES, lambda builder, a, b: builder.fadd(a, b))
multiply = _binary(_LANES, lambda builder, a, b: builder.fmul(a, b))
apart = _binary(_LANES, lambda builder, a, b: _call(builder, "fabs", builder.fsub(a, b)))
minimum = _binary(
    _LANES, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b)
)
maximum = _binary(
    _LANES, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b)
)
