"""Elementary functions of vectors, as polynomials: the C library's take one number at a time.

Each polynomial interpolates the exact function at Chebyshev points. It is fitted when a kernel
is compiled, to the precision of the vector's type.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types

from onebit.kernels.compiling import inline
from onebit.kernels.vector import FUSE, Emitter, Function, Vector, maximum, operation

LOG_2 = math.log(2)
EXP_FLOOR = -50.0  # keeps later products clear of subnormal numbers, which are slow
KNEE = 4.0  # KNEE / (KNEE + x) maps the half line onto (0, 1]


def _constant(kind: Any, number: float) -> Any:
    return kind([number] * kind.count)


def _polynomial(
    exact: Callable[[float], float], low: float, high: float, *, single: int, double: int
) -> Function:
    """An operation that approximates `exact` on [low, high], with a degree for each precision."""
    centre = (low + high) / 2

    @operation(lambda vector: vector)
    def evaluate(llvm: Emitter, vector: Any) -> Any:
        degree = single if llvm.signature.return_type.dtype.bitwidth == 32 else double
        series = np.polynomial.Chebyshev.interpolate(
            np.vectorize(lambda x: exact(centre + x)), degree, [low - centre, high - centre]
        )
        powers = series.convert(kind=np.polynomial.Polynomial).coef
        x = llvm.builder.fsub(vector, _constant(vector.type, centre))
        terms = [_constant(vector.type, float(term)) for term in powers]
        while len(terms) > 1:  # Estrin's scheme: Horner's would wait on each term in turn
            highs = [llvm.builder.fmul(high, x, flags=FUSE) for high in terms[1::2]]
            pairs = [
                llvm.builder.fadd(*pair, flags=FUSE)
                for pair in zip(highs, terms[::2], strict=False)
            ]
            terms, x = pairs + terms[2 * len(pairs) :], llvm.builder.fmul(x, x)
        return terms[0]

    return evaluate


def _bit_layout(llvm: Emitter) -> tuple[Any, Any, Any]:
    """The integer vector type of the same size, the mantissa's length and the exponent's bias."""
    vector = llvm.signature.args[0]
    limits = np.finfo(vector.dtype.name)
    bits = ir.VectorType(ir.IntType(limits.bits), vector.lanes)
    return bits, _constant(bits, limits.nmant), _constant(bits, limits.maxexp - 1)


@operation(lambda vector: types.UniTuple(vector, 2))
def _split_power(llvm: Emitter, vector: Any) -> Any:
    """For x = n + fraction, with n rounded towards zero: 2^n and the fraction."""
    build, (bits, mantissa, bias) = llvm.builder, _bit_layout(llvm)
    whole = build.fptosi(vector, ir.VectorType(ir.IntType(32), bits.count))
    power = build.shl(build.add(build.sext(whole, bits), bias), mantissa)
    parts = build.bitcast(power, vector.type), build.fsub(vector, build.sitofp(whole, vector.type))
    return llvm.context.make_tuple(build, llvm.signature.return_type, parts)


@operation(lambda vector: types.UniTuple(vector, 2))
def _split_exponent(llvm: Emitter, vector: Any) -> Any:
    """For a positive x = 2^n * mantissa, with the mantissa in [1, 2): n and the mantissa."""
    build, (bits, mantissa, bias) = llvm.builder, _bit_layout(llvm)
    raw = build.bitcast(vector, bits)
    exponent = build.sub(build.lshr(raw, mantissa), bias)
    rest = build.bitcast(build.sub(raw, build.shl(exponent, mantissa)), vector.type)
    narrow = build.trunc(exponent, ir.VectorType(ir.IntType(32), bits.count))
    parts = build.sitofp(narrow, vector.type), rest
    return llvm.context.make_tuple(build, llvm.signature.return_type, parts)


def _exact_hazard_excess(x: float) -> float:
    if x < 2:
        return math.sqrt(2 / math.pi) * math.exp(-x * x / 2) / math.erfc(x / math.sqrt(2)) - x
    excess = 0.0  # Laplace's continued fraction, where the difference above would cancel
    for term in range(300, 0, -1):
        excess = term / (x + excess)
    return excess


_power_of_two = _polynomial(lambda x: 2**x, -1, 0, single=5, double=11)
_log_ratio = _polynomial(lambda x: math.log(x) / (x - 1), 1, 2, single=7, double=19)
_excess_ratio = _polynomial(
    lambda u: _exact_hazard_excess(KNEE / u - KNEE) / u, 0, 1, single=10, double=24
)


@inline
def exp_of_negative(x: Vector) -> Vector:
    """exp(x) for x <= 0, but no less than exp(EXP_FLOOR)."""
    power, fraction = _split_power(maximum(x, EXP_FLOOR) * (1 / LOG_2))
    return power * _power_of_two(fraction)


@inline
def log(x: Vector) -> Vector:
    exponent, mantissa = _split_exponent(x)
    return exponent * LOG_2 + (mantissa - 1.0) * _log_ratio(mantissa)


@inline
def hazard_excess(x: Vector) -> Vector:
    """phi(x) / (1 - Phi(x)) - x for x >= 0, which falls like 1 / x."""
    u = KNEE / (KNEE + x)
    return u * _excess_ratio(u)
