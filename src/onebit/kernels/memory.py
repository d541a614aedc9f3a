"""Moving vectors between arrays and registers. Nothing here checks bounds."""

import functools
import math
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numpy.typing import DTypeLike, NDArray

from onebit.kernels.vector import Emitter, VectorType, operation

Table: TypeAlias = NDArray[np.void]  # an array of vectors, from `as_table`

LANES = 16  # numbers in one `load` from a plain array, which needs this many spare at its end
CACHE_LINE = 64


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Zeros that begin on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    skip = -raw.ctypes.data % CACHE_LINE
    return raw[skip : skip + size].view(dtype).reshape(shape)


def as_table(array: NDArray[Any]) -> Table:
    """View a contiguous array as a list of vectors along its last axis.

    The width becomes part of the array's type, so Numba compiles a kernel once for each width.
    """
    return array.reshape(-1, copy=False).view(_record(array.dtype, array.shape[-1]))


@functools.cache
def _record(dtype: np.dtype[Any], width: int) -> np.dtype[np.void]:
    return np.dtype([("lanes", dtype, (width,))])


def _held_by(array: Any) -> VectorType:
    if isinstance(array.dtype, types.Record):
        lanes = array.dtype.typeof("lanes")
        return VectorType(lanes.dtype, lanes.shape[0])
    return VectorType(array.dtype, LANES)


def _pointer(llvm: Emitter, array: Any, at: Any, pointee: Any) -> Any:
    array_type, index_type = llvm.signature.args[:2]
    data = llvm.context.make_array(array_type)(llvm.context, llvm.builder, array).data
    index = llvm.context.cast(llvm.builder, at, index_type, types.intp)
    return llvm.builder.bitcast(llvm.builder.gep(data, [index]), pointee.as_pointer())


def _read(llvm: Emitter, array: Any, at: Any, vector: VectorType) -> Any:
    kind = llvm.context.get_value_type(vector)
    return llvm.builder.load(_pointer(llvm, array, at, kind), align=1)


@operation(lambda array, at: _held_by(array))
def load(llvm: Emitter, array: Any, at: Any) -> Any:
    """`load(array, at)`: one vector of a table, or `LANES` numbers of a plain array."""
    return _read(llvm, array, at, llvm.signature.return_type)


@operation(lambda array, at, vector: types.none)
def store(llvm: Emitter, array: Any, at: Any, vector: Any) -> Any:
    """`store(array, at, vector)`."""
    llvm.builder.store(vector, _pointer(llvm, array, at, vector.type), align=1)
    return llvm.context.get_dummy_value()


@operation(lambda array, at, vector: types.none)
def add_to(llvm: Emitter, array: Any, at: Any, vector: Any) -> Any:
    """`add_to(array, at, vector)`."""
    held = _read(llvm, array, at, llvm.signature.args[2])
    return store(llvm, array, at, llvm.builder.fadd(held, vector))


@operation(lambda array, at: types.UniTuple(_held_by(array), 4))
def load_fours(llvm: Emitter, array: Any, at: Any) -> Any:
    """`load_fours(array, at)`: `LANES` stored `four_totals`, as one vector for each of the four."""
    mixed = _read(llvm, array, at, VectorType(llvm.signature.args[0].dtype, 4 * LANES))
    parts = [llvm.shuffle(mixed, mixed, range(part, 4 * LANES, 4)) for part in range(4)]
    return llvm.context.make_tuple(llvm.builder, llvm.signature.return_type, parts)


@operation(lambda codes, at, like: like)
def load_signs(llvm: Emitter, codes: Any, at: Any, like: Any) -> Any:
    """`load_signs(codes, at, like)`: +1 for each odd code and -1 for each even one."""
    packed = _read(llvm, codes, at, _held_by(llvm.signature.args[0]))
    odd = llvm.builder.trunc(packed, ir.VectorType(cgutils.bool_t, LANES))
    return llvm.builder.select(odd, like.type([1.0] * LANES), like.type([-1.0] * LANES))


@operation(lambda table, at: types.none)
def prefetch(llvm: Emitter, table: Any, at: Any) -> Any:
    """`prefetch(table, at)`: start fetching one vector into the cache."""
    address = _pointer(llvm, table, at, cgutils.int8_t)
    shape = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
    function = cgutils.get_or_insert_function(llvm.builder.module, shape, "llvm.prefetch.p0")
    for_reading_data = [cgutils.int32_t(flag) for flag in (0, 2, 1)]  # into the second-level cache
    for offset in range(0, llvm.signature.args[0].dtype.size, CACHE_LINE):
        line = llvm.builder.gep(address, [cgutils.int32_t(offset)])
        llvm.builder.call(function, [line, *for_reading_data])
    return llvm.context.get_dummy_value()
