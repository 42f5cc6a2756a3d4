"""A float32 SIMD vector for numba, with one lane for each task of a block.

Kernels use it as they would a short NumPy array: arithmetic, ``>`` and a few NumPy functions work
on it, and broadcast scalars. LLVM lowers it to AVX-512, AVX2 or NEON registers.
"""

import math
import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    overload,
    register_model,
    type_callable,
)

from .._runtime import Array, get_or_insert_function

CACHE_LINE = 64

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)


class _Lanes(types.Type):
    def __init__(self, width: int, is_mask: bool = False) -> None:
        super().__init__(f"{'LaneMask' if is_mask else 'Lanes'}{width}")
        self.width, self.is_mask = width, is_mask

    @property
    def vector(self) -> ir.VectorType:
        return ir.VectorType(ir.IntType(1) if self.is_mask else _FLOAT, self.width)


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, lanes.vector)


# Memory


def zeros(n_rows: int, width: int) -> Array:
    """Return float32 zeros of shape ``(n_rows, width)`` that start on a cache line."""
    padded = np.zeros(n_rows * width + CACHE_LINE // 4, np.float32)
    start = -padded.ctypes.data % CACHE_LINE // 4
    return padded[start : start + n_rows * width].reshape(n_rows, width)


def as_lanes(array: Array) -> Array:
    """View the rows of a float32 array as records, so that its type tells a kernel their width."""
    return array.view(_record(array.shape[1])).ravel()


@cache
def _record(width: int) -> np.dtype:
    return np.dtype([("lanes", np.float32, width)])


def _lanes_of(array: types.Array) -> _Lanes:
    return _Lanes(array.dtype.size // 4)


def _address(context: Any, builder: Any, signature: Any, args: Any, kind: ir.Type) -> ir.Value:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), kind.as_pointer())


@intrinsic
def load(_: Any, array: Any, row: Any) -> Any:
    """Return ``array[row]``, for an array from `as_lanes`."""
    lanes = _lanes_of(array)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> ir.Value:
        return builder.load(_address(context, builder, signature, args, lanes.vector), align=4)

    return lanes(array, types.int64), emit


@intrinsic
def store(_: Any, array: Any, row: Any, value: Any) -> Any:
    """Set ``array[row] = value``, for an array from `as_lanes`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, value.vector), align=4)

    return types.void(array, types.int64, _lanes_of(array)), emit


@intrinsic
def zero_like(_: Any, array: Any) -> Any:
    """Return zero in as many lanes as the rows of ``array`` have."""
    lanes = _lanes_of(array)
    return lanes(array), lambda *_: lanes.vector(0.0)


@intrinsic
def prefetch(_: Any, array: Any, position: Any) -> Any:
    """Start fetching ``array[position]`` into the cache. The element need not exist."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        first = _address(context, builder, signature, args, ir.IntType(8))
        read, keep, is_data = _INT(0), _INT(3), _INT(1)
        for offset in range(0, getattr(array.dtype, "size", 1), CACHE_LINE):
            line = builder.gep(first, [_INT(offset)])
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), line, read, keep, is_data)

    return types.void(array, types.int64), emit


# Arithmetic


def _call(builder: Any, name: str, result: ir.Type, *args: ir.Value) -> ir.Value:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(get_or_insert_function(builder.module, signature, name), args)


def _llvm(builder: Any, name: str, x: ir.Value, result: ir.Type | None = None) -> ir.Value:
    return _call(builder, f"llvm.{name}.v{x.type.count}f32", result or x.type, x)


def _integers(x: ir.Value) -> ir.VectorType:
    return ir.VectorType(_INT, x.type.count)


def _define(
    function: Any,
    arity: int,
    emit: Callable[..., ir.Value],
    result: Callable[[int], types.Type] = _Lanes,
) -> None:
    """Compile ``function`` to ``emit(builder, *vectors)`` where any argument is lanes."""

    def widths(args: tuple[types.Type, ...]) -> list[int]:
        return [arg.width for arg in args if isinstance(arg, _Lanes)]

    def infer(*args: types.Type) -> types.Type | None:
        return result(widths(args)[0]) if widths(args) else None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> ir.Value:
        vector = _Lanes(widths(signature.args)[0]).vector

        def broadcast(value: ir.Value, kind: types.Type) -> ir.Value:
            if isinstance(kind, _Lanes):
                return value
            scalar = context.cast(builder, value, kind, types.float32)
            first = builder.insert_element(vector(ir.Undefined), scalar, _INT(0))
            return builder.shuffle_vector(first, first, _integers(first)(0))

        return emit(builder, *map(broadcast, args, signature.args, strict=True))

    # numba reads the arity from the signature.
    typers = [lambda x: infer(x), lambda x, y: infer(x, y), lambda x, y, z: infer(x, y, z)]
    type_callable(function)(lambda _: typers[arity - 1])
    for n_scalars in range(arity):
        kinds = [types.Number] * n_scalars + [_Lanes] + [types.Any] * (arity - n_scalars - 1)
        lower_builtin(function, *kinds)(lower)


def _bits(builder: Any, mask: ir.Value) -> ir.Value:
    return builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), ir.IntType(64))


def _any(builder: Any, mask: ir.Value) -> ir.Value:
    bits = builder.bitcast(mask, ir.IntType(mask.type.count))
    return builder.icmp_unsigned("!=", bits, bits.type(0))


def _largest(builder: Any, x: ir.Value) -> ir.Value:
    largest = _llvm(builder, "vector.reduce.fmax", x, _FLOAT)
    largest.fastmath.add("nnan")  # Or LLVM compares one lane at a time.
    return largest


def select(mask: Any, x: Any, y: Any) -> Any:
    """``np.where``, which numba would answer with an array even for scalars."""
    return np.where(mask, x, y)


@overload(select)
def _select_scalar(mask, x, y):  # type: ignore[no-untyped-def]  # numba compares signatures.
    return (lambda mask, x, y: x if mask else y) if mask == types.boolean else None


_FUSE = ("contract",)
_define(operator.add, 2, lambda b, x, y: b.fadd(x, y, flags=_FUSE))
_define(operator.sub, 2, lambda b, x, y: b.fsub(x, y, flags=_FUSE))
_define(operator.mul, 2, lambda b, x, y: b.fmul(x, y, flags=_FUSE))
_define(operator.truediv, 2, lambda b, x, y: b.fdiv(x, y))
_define(operator.neg, 1, lambda b, x: b.fneg(x))
_define(operator.gt, 2, lambda b, x, y: b.fcmp_ordered(">", x, y), lambda n: _Lanes(n, True))
_define(abs, 1, lambda b, x: _llvm(b, "fabs", x))
_define(np.minimum, 2, lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))
_define(np.maximum, 2, lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
_define(select, 3, lambda b, mask, x, y: b.select(mask, x, y))
_define(np.any, 1, _any, lambda _: types.boolean)
_define(np.packbits, 1, _bits, lambda _: types.int64)  # One integer, with bit i for lane i.
_define(np.max, 1, _largest, lambda _: types.float32)


# LLVM would call libm once a lane for exp and log. These work on the exponent bits instead.

_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127


def _polynomial(b: Any, x: ir.Value, coefficients: list[float]) -> ir.Value:
    total = x.type(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = b.fadd(b.fmul(total, x, flags=_FUSE), x.type(coefficient), flags=_FUSE)
    return total


def _exp(b: Any, x: ir.Value) -> ir.Value:
    """exp(x) = 2^k 2^f with k whole and |f| <= 1/2. Needs |x| < 87."""
    ints = _integers(x)
    exponent = b.fmul(x, x.type(1 / math.log(2)))
    k = _llvm(b, "rint", exponent)
    bits = b.shl(b.add(b.fptosi(k, ints), ints(_EXPONENT_BIAS)), ints(_MANTISSA_BITS))
    taylor = [math.log(2) ** n / math.factorial(n) for n in range(7)]
    return b.fmul(b.bitcast(bits, x.type), _polynomial(b, b.fsub(exponent, k), taylor))


def _log1p(b: Any, x: ir.Value, n_terms: int = 7) -> ir.Value:
    """log(1 + x) = 2 atanh(x / (2 + x)), by its series. Needs -1/2 <= x <= 1."""
    z = b.fdiv(x, b.fadd(x, x.type(2.0)))
    return b.fmul(z, _polynomial(b, b.fmul(z, z), [2 / (2 * n + 1) for n in range(n_terms)]))


def _log(b: Any, x: ir.Value) -> ir.Value:
    """log(x) = k log(2) + log(f) with k whole and f within a factor sqrt(2) of 1. Needs x > 0."""
    ints = _integers(x)
    bits = b.bitcast(x, ints)
    lowest = ints(int(np.float32(math.sqrt(0.5)).view(np.int32)))
    k = b.ashr(b.sub(bits, lowest), ints(_MANTISSA_BITS))
    f = b.bitcast(b.sub(bits, b.shl(k, ints(_MANTISSA_BITS))), x.type)
    whole = b.fmul(b.sitofp(k, x.type), x.type(math.log(2)))
    return b.fadd(whole, _log1p(b, b.fsub(f, x.type(1.0)), n_terms=4))


_define(np.exp, 1, _exp)
_define(np.log, 1, _log)
_define(np.log1p, 1, _log1p)
