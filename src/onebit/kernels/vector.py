"""A SIMD value for Numba kernels, and its arithmetic.

Numba does not vectorise short loops over the factors, so kernels hold them in one LLVM vector.
LLVM splits that into whatever registers the processor has: AVX-512, AVX2, SSE or NEON.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

Vector: TypeAlias = Any  # exists only in compiled code
Function: TypeAlias = Callable[..., Any]

FUSE = ("contract",)  # allows multiply-add; full fast-math would hide NaNs


class VectorType(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype} x {lanes})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


class Emitter:
    """Writes the LLVM instructions for one call of an `operation`."""

    def __init__(self, context: Any, builder: Any, signature: Any) -> None:
        self.context, self.builder, self.signature = context, builder, signature

    def shuffle(self, first: Any, second: Any, picks: Iterable[int]) -> Any:
        chosen = list(picks)
        mask = ir.VectorType(cgutils.int32_t, len(chosen))(chosen)
        return self.builder.shuffle_vector(first, second, mask)

    def vectors(self, *values: Any) -> list[Any]:
        """The call's arguments, with each number spread over all lanes."""
        vector = first_vector(*self.signature.args)
        empty = self.context.get_value_type(vector)(ir.Undefined)

        def spread(value: Any, kind: Any) -> Any:
            number = self.context.cast(self.builder, value, kind, vector.dtype)
            first = self.builder.insert_element(empty, number, cgutils.int32_t(0))
            return self.shuffle(first, empty, [0] * vector.lanes)

        pairs = zip(values, self.signature.args, strict=True)
        return [value if kind == vector else spread(value, kind) for value, kind in pairs]

    def call(self, name: str, vector: Any) -> Any:
        suffix = f"v{vector.type.count}{vector.type.element.intrinsic_name}"
        shape = ir.FunctionType(vector.type, [vector.type])
        function = cgutils.get_or_insert_function(
            self.builder.module, shape, f"llvm.{name}.{suffix}"
        )
        return self.builder.call(function, [vector])


def first_vector(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, VectorType)), None)


def operation(result: Function) -> Callable[[Function], Function]:
    """Turn `emit(emitter, *llvm_values)` into a function that kernels can call.

    `result` maps the Numba types of the arguments to that of the result.
    """

    def declare(emit: Function) -> Function:
        type_callable(emit)(lambda _context: result)
        lower_builtin(emit, types.VarArg(types.Any))(_lowering(emit))
        return emit

    return declare


def _lowering(emit: Function) -> Function:
    return lambda context, builder, signature, values: emit(
        Emitter(context, builder, signature), *values
    )


def _arithmetic(instruction: str, *symbols: Function) -> None:
    def emit(llvm: Emitter, left: Any, right: Any) -> Any:
        return getattr(llvm.builder, instruction)(*llvm.vectors(left, right), flags=FUSE)

    for symbol in symbols:
        type_callable(symbol)(lambda _context: lambda left, right: first_vector(left, right))
        for kinds in (
            (VectorType, VectorType),
            (VectorType, types.Number),
            (types.Number, VectorType),
        ):
            lower_builtin(symbol, *kinds)(_lowering(emit))


_arithmetic("fadd", operator.add, operator.iadd)
_arithmetic("fsub", operator.sub, operator.isub)
_arithmetic("fmul", operator.mul, operator.imul)
_arithmetic("fdiv", operator.truediv)


@operation(lambda like, number: like)
def filled(llvm: Emitter, like: Any, number: Any) -> Any:
    """`filled(like, number)`: a vector of the same type that holds the number in every lane."""
    return llvm.vectors(like, number)[1]


@operation(lambda vector: vector)
def sqrt(llvm: Emitter, vector: Any) -> Any:
    return llvm.call("sqrt", vector)


@operation(lambda vector: vector)
def absolute(llvm: Emitter, vector: Any) -> Any:
    return llvm.call("fabs", vector)


@operation(lambda left, right, then, otherwise: first_vector(left, right, then, otherwise))
def where_less(llvm: Emitter, *values: Any) -> Any:
    """`where_less(left, right, then, otherwise)`, lane by lane."""
    left, right, then, otherwise = llvm.vectors(*values)
    return llvm.builder.select(llvm.builder.fcmp_ordered("<", left, right), then, otherwise)


@operation(lambda left, right: first_vector(left, right))
def minimum(llvm: Emitter, *values: Any) -> Any:
    left, right = llvm.vectors(*values)
    return llvm.builder.select(llvm.builder.fcmp_ordered("<", left, right), left, right)


@operation(lambda left, right: first_vector(left, right))
def maximum(llvm: Emitter, *values: Any) -> Any:
    left, right = llvm.vectors(*values)
    return llvm.builder.select(llvm.builder.fcmp_ordered(">", left, right), left, right)


@operation(lambda vector, count: vector)
def keep_first(llvm: Emitter, vector: Any, count: Any) -> Any:
    """`keep_first(vector, count)`: the vector, with zeros after its first `count` lanes."""
    places = vector.type([float(lane) for lane in range(vector.type.count)])
    kept = llvm.builder.fcmp_ordered("<", places, llvm.vectors(vector, count)[1])
    return llvm.builder.select(kept, vector, vector.type(None))


def _fold(llvm: Emitter, vector: Any, lanes: int) -> Any:
    while vector.type.count > lanes:
        half = vector.type.count // 2
        low, high = (llvm.shuffle(vector, vector, range(at, at + half)) for at in (0, half))
        vector = llvm.builder.fadd(low, high, flags=FUSE)
    return vector


@operation(lambda vector: vector.dtype)
def total(llvm: Emitter, vector: Any) -> Any:
    """The sum of the lanes, in an order that is the same on every processor."""
    return llvm.builder.extract_element(_fold(llvm, vector, 1), cgutils.int32_t(0))


@operation(lambda first, second, third, fourth: VectorType(first.dtype, 4))
def four_totals(llvm: Emitter, *vectors: Any) -> Any:
    """The totals of four vectors as one vector, in half the instructions of four `total`s."""

    def add(left: Any, right: Any, these: list[int], those: list[int]) -> Any:
        return llvm.builder.fadd(llvm.shuffle(left, right, these), llvm.shuffle(left, right, those))

    # Each shuffle stays within 128 bits, where it is cheapest.
    a, b, c, d = (_fold(llvm, vector, 8) for vector in vectors)
    ab = add(a, b, [0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15])
    cd = add(c, d, [0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15])
    return _fold(llvm, add(ab, cd, [0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15]), 4)
