"""A vector of `LANES` floats for numba kernels.

The solvers give each lane its own label, so that one pass over a sparse matrix serves several
labels with vector instructions. numba does not vectorise such short loops dependably, hence this
type, which LLVM maps to whatever the processor has. `+ - * /` work on two vectors, or on a vector
and a number. `load`, `store` and `at` check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin, models, register_model

from mlf.system.kernels import compiled

LANES = 8
Lanes: TypeAlias = Any

kernel: Callable[..., Any] = compiled(error_model="numpy")
# A step of a kernel. It allocates nothing, so it can do without reference counts. Python cannot
# call it.
_INLINE: dict[str, Any] = {"forceinline": True, "error_model": "numpy", "_nrt": False}
_INLINE |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
inline: Callable[..., Any] = numba.njit(**_INLINE)

intrinsic: Callable[..., Any] = numba.extending.intrinsic

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)


class _LanesType(types.Type):
    pass


_lanes = _LanesType(f"mlf_lanes{LANES}")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _vectors(context: Any, builder: Any, sig: Any, args: Any) -> list[Any]:
    """Return the arguments as vectors, repeating a number in every lane."""
    vectors = []
    for kind, value in zip(sig.args, args, strict=True):
        if kind != _lanes:
            number = context.cast(builder, value, kind, types.float32)
            first = builder.insert_element(_VECTOR(ir.Undefined), number, ir.IntType(32)(0))
            value = builder.shuffle_vector(first, first, _INTEGERS(None))
        vectors.append(value)
    return vectors


def _define_operator(instruction: str, *functions: Any) -> None:
    class Typing(AbstractTemplate):
        def generic(self, args: Any, kws: Any) -> Any:
            return signature(_lanes, *args) if _lanes in args else None

    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        operands = _vectors(context, builder, sig, args)
        return getattr(builder, instruction)(*operands, flags=("contract",))

    for function in functions:
        infer_global(function)(Typing)
        for pair in ((_lanes, _lanes), (_lanes, types.Number), (types.Number, _lanes)):
            lower_builtin(function, *pair)(lower)


_define_operator("fadd", operator.add, operator.iadd)
_define_operator("fsub", operator.sub, operator.isub)
_define_operator("fmul", operator.mul, operator.imul)
_define_operator("fdiv", operator.truediv)


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, sig, args: emit(builder, *_vectors(context, builder, sig, args))


def _address(context: Any, builder: Any, sig: Any, args: Any, element: Any) -> Any:
    data = context.make_array(sig.args[0])(context, builder, args[0]).data
    index = context.cast(builder, args[1], sig.args[1], types.intp)
    return builder.gep(builder.bitcast(data, element.as_pointer()), [index])


def _holds_lanes(array: Any) -> bool:
    return array.dtype == types.float32 and array.layout == "C"


@intrinsic
def load(typing: Any, array: Any, row: Any) -> Any:
    """Return a row of a C-ordered float32 array of `LANES` columns."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, sig, args, _VECTOR), align=4)

    return (_lanes(array, row), emit) if _holds_lanes(array) else None


@intrinsic
def store(typing: Any, array: Any, row: Any, value: Any) -> Any:
    """Set a row of a C-ordered float32 array of `LANES` columns."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, sig, args, _VECTOR), align=4)
        return context.get_dummy_value()

    return (types.none(array, row, _lanes), emit) if _holds_lanes(array) else None


@intrinsic
def at(typing: Any, array: Any, index: Any) -> Any:
    """Return `array[index]` of a contiguous array, without the test for a negative index."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        element = context.get_data_type(array.dtype)
        return builder.load(_address(context, builder, sig, args, element))

    return (array.dtype(array, index), emit) if array.layout == "C" else None


@intrinsic
def bits_of(typing: Any, number: Any) -> Any:
    """Return the bits of a float32, as an int32."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return builder.bitcast(args[0], ir.IntType(32))

    return (types.int32(number), emit) if number == types.float32 else None


@intrinsic
def spread(typing: Any, number: Any) -> Any:
    """Return a number in every lane."""
    return _lanes(number), _lanewise(lambda builder, vector: vector)


@intrinsic
def if_less(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """Return, lane by lane, `then if a < b else otherwise`."""

    def emit(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)

    return _lanes(a, b, then, otherwise), _lanewise(emit)


@intrinsic
def any_less(typing: Any, a: Any, b: Any) -> Any:
    """Return whether `a < b` in some lane."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<", a, b), ir.IntType(LANES))
        return cgutils.is_not_null(builder, bits)

    return types.boolean(a, b), _lanewise(emit)


@intrinsic
def magnitude(typing: Any, a: Any) -> Any:
    """Return the absolute value of each lane."""

    def emit(builder: Any, a: Any) -> Any:
        bits = builder.and_(builder.bitcast(a, _INTEGERS), _INTEGERS([0x7FFFFFFF] * LANES))
        return builder.bitcast(bits, _VECTOR)

    return _lanes(a), _lanewise(emit)


@intrinsic
def _power_of_two(typing: Any, shifted: Any) -> Any:
    """Return 2**k from k + `_ROUNDER`, whose low bits hold k's biased exponent."""

    def emit(builder: Any, a: Any) -> Any:
        bits = builder.shl(builder.bitcast(a, _INTEGERS), _INTEGERS([23] * LANES))
        return builder.bitcast(bits, _VECTOR)

    return _lanes(shifted), _lanewise(emit)


_ROUNDER = 1.5 * 2**23 + 127  # float32 has no fraction bits at this size, so adding it rounds


@inline
def larger(a: Lanes, b: Lanes) -> Lanes:
    return if_less(b, a, a, b)


@inline
def smaller(a: Lanes, b: Lanes) -> Lanes:
    return if_less(a, b, a, b)


@inline
def exp_negative(x: Lanes) -> Lanes:
    """Return exp(x) for x <= 0. It stops at exp(-50), so that products stay clear of subnormals."""
    x = larger(x, -50.0)
    shifted = x * 1.4426950408889634 + _ROUNDER
    k = shifted - _ROUNDER
    f = x - k * 0.693359375 + k * 2.1219444005469057e-4  # log(2) in two parts
    series = 1 + f * (1 + f * (1 / 2 + f * (1 / 6 + f * (1 / 24 + f * (1 / 120 + f * (1 / 720))))))
    return series * _power_of_two(shifted)


@inline
def log1p_unit(x: Lanes) -> Lanes:
    """Return log(1 + x) for x from 0 to 1, as 2 artanh(x / (2 + x))."""
    t = x / (2 + x)
    u = larger(t, 1e-10) * larger(t, 1e-10)
    tail = 2 / 7 + u * (2 / 9 + u * (2 / 11 + u * (2 / 13)))
    return t * (2 + u * (2 / 3 + u * (2 / 5 + u * tail)))


@inline
def softplus_lanes(z: Lanes) -> Lanes:
    """Return log(1 + exp(z))."""
    return larger(z, 0.0) + log1p_unit(exp_negative(0.0 - magnitude(z)))


@inline
def sum_of(values: Any) -> np.float32:
    """Return what `values.sum()` does for float32, which is slow to compile."""
    total = np.float32(0)
    for value in values:
        total += value
    return total


@inline
def sparse_dot(indices: Any, values: Any, start: int, end: int, dense: Any, stride: int) -> Lanes:
    """Return the sum over k from `start` to `end` of `values[k] * dense[stride * indices[k]]`."""
    a = b = c = d = spread(0.0)  # four sums, so that no addition waits for the one before
    k = start
    while k + 4 <= end:
        a += at(values, k) * load(dense, stride * at(indices, k))
        b += at(values, k + 1) * load(dense, stride * at(indices, k + 1))
        c += at(values, k + 2) * load(dense, stride * at(indices, k + 2))
        d += at(values, k + 3) * load(dense, stride * at(indices, k + 3))
        k += 4
    while k < end:
        a += at(values, k) * load(dense, stride * at(indices, k))
        k += 1
    return (a + b) + (c + d)
