"""exp, log and their relatives on vectors, as polynomials good to a few units in the last place."""

import math

from neurolet.kernels.compiler import inlined
from neurolet.kernels.vectors import Vector, bits, exponent, polynomial, power_of_two, rint, where

LN2 = math.log(2)
LN2_HEAD = 355 / 512
LN2_TAIL = -2.1219444005469058e-4  # a whole number times the head is exact
_exp_series = polynomial([1 / math.factorial(k) for k in range(1, 14)], n_in_float32=6)
_atanh_series = polynomial([2 / k for k in range(1, 22, 2)], n_in_float32=5)
PI_PARTS = (3.140625, 0.0009675025939941406, 1.5099579909783765e-07)  # as LN2_HEAD, in three parts
_sine_series = polynomial([(-1) ** k / math.factorial(2 * k + 1) for k in range(11)], 7)
_cosine_series = polynomial([(-1) ** k / math.factorial(2 * k) for k in range(11)], 7)


@inlined
def maximum(x: Vector, floor: Vector) -> Vector:
    """Keeps a NaN in `x`, so that divergence is noticed."""
    return where(x < floor, floor, x)


@inlined
def clip(x: Vector, limit: float) -> Vector:
    return where(x > limit, limit, where(x < -limit, -limit, x))


@inlined
def _exp_parts(x: Vector) -> tuple[Vector, Vector]:
    """(2ⁿ, eʳ - 1) with x = n ln 2 + r. It saturates where a float would overflow."""
    x = clip(x, 87.0 if bits(x) == 32 else 708.0)
    n = rint(x * (1 / LN2))
    r = x - n * LN2_HEAD - n * LN2_TAIL
    return power_of_two(n), r * _exp_series(r)


@inlined
def exp(x: Vector) -> Vector:
    scale, rest = _exp_parts(x)
    return scale * rest + scale


@inlined
def sigmoid(x: Vector) -> Vector:
    return 1 / (1 + exp(-x))


@inlined
def tanh(x: Vector) -> Vector:
    scale, rest = _exp_parts(x + x)
    exp_minus_one = scale * rest + (scale - 1)  # keeps its precision near zero
    return exp_minus_one / (exp_minus_one + 2)


@inlined
def log(x: Vector) -> Vector:
    """For positive x: n ln 2 + 2 atanh(s), with x = 2ⁿ (1 + s) / (1 - s) and s small."""
    n = exponent(x * math.sqrt(2))
    near_one = x * power_of_two(-n)
    s = (near_one - 1) / (near_one + 1)
    return n * LN2 + s * _atanh_series(s * s)


@inlined
def sine_and_cosine(x: Vector) -> tuple[Vector, Vector]:
    """By x = n π + r. Where rounding has lost the phase, both stay within about ±1."""
    n = rint(x * (1 / math.pi))
    r = clip(x - n * PI_PARTS[0] - n * PI_PARTS[1] - n * PI_PARTS[2], 1.6)
    sign = 1 - 2 * abs(n - 2 * rint(n * 0.5))
    return sign * r * _sine_series(r * r), sign * _cosine_series(r * r)
