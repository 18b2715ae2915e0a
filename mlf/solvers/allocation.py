"""New arrays inside kernels.

numba compiles `np.empty`, `np.zeros` and `np.full` as functions of their own, anew for each type
and number of dimensions, which took a sixth of the first command. These two are emitted in place.
"""

from typing import Any

from numba.core import cgutils, types

from mlf.solvers.lanes import intrinsic

_CACHE_LINE = 64


def _array_type(shape: Any, dtype: Any) -> Any:
    return types.Array(dtype.dtype, len(shape) if isinstance(shape, types.BaseTuple) else 1, "C")


def _allocate(context: Any, builder: Any, sig: Any, shape: Any) -> Any:
    from numba.np.arrayobj import populate_array  # slow, and needed only to compile

    given = [(shape, sig.args[0])]
    if not isinstance(sig.args[0], types.Integer):
        given = list(zip(cgutils.unpack_tuple(builder, shape), sig.args[0], strict=True))
    sizes = [context.cast(builder, size, kind, types.intp) for size, kind in given]
    element = context.get_data_type(sig.return_type.dtype)
    spans = [context.get_constant(types.intp, context.get_abi_sizeof(element))]
    for size in reversed(sizes):
        spans.insert(0, builder.mul(spans[0], size))
    memory = context.nrt.meminfo_alloc_aligned(builder, spans[0], _CACHE_LINE)
    data = builder.bitcast(context.nrt.meminfo_data(builder, memory), element.as_pointer())
    array = context.make_array(sig.return_type)(context, builder)
    populate_array(array, data, sizes, spans[1:], spans[-1], memory)
    return array


@intrinsic
def unfilled(typing: Any, shape: Any, dtype: Any) -> Any:
    """Return what `np.empty` does."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return _allocate(context, builder, sig, args[0])._getvalue()

    return _array_type(shape, dtype)(shape, dtype), emit


@intrinsic
def filled(typing: Any, shape: Any, value: Any, dtype: Any) -> Any:
    """Return what `np.full` does."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        array, kind = _allocate(context, builder, sig, args[0]), sig.return_type.dtype
        number = context.cast(builder, args[1], sig.args[1], kind)
        with cgutils.for_range(builder, array.nitems) as loop:
            context.pack_value(builder, kind, number, builder.gep(array.data, [loop.index]))
        return array._getvalue()

    return _array_type(shape, dtype)(shape, value, dtype), emit
