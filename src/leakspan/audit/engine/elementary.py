"""Elementary functions of vectors, by polynomials that are good to about a float's precision."""

import math

import numpy as np

from leakspan.audit.engine.vectors import (
    Vector,
    float_bits,
    floats_from_bits,
    inlined,
    polynomial,
    signed_values,
    where_less,
)

_FRACTION_BITS = 23
_FRACTION_MASK = 2**_FRACTION_BITS - 1
_EXPONENT_BIAS = 127
_ONE_BITS = _EXPONENT_BIAS << _FRACTION_BITS
_ROOT_HALF_BITS = int(np.float32(math.sqrt(0.5)).view(np.uint32))
_LN_2 = math.log(2)

# Adding this rounds a small float to an integer, which is left in the sum's low bits.
_ROUNDER = 1.5 * 2**_FRACTION_BITS

# e**-40 is below a double's precision, yet its square is still a normal float: subnormal ones are slow.
_LARGEST_EXPONENT = 40.0

_power_of_two = polynomial(np.exp2, -0.5, 0.5, 5)
_log1p_ratio = polynomial(lambda x: np.log1p(x) / x, math.sqrt(0.5) - 1, math.sqrt(2) - 1, 7)
_sine_ratio = polynomial(lambda square: np.sinc(np.sqrt(square) / np.pi), 0, (np.pi / 2) ** 2, 3)
_cosine = polynomial(lambda square: np.cos(np.sqrt(square)), 0, (np.pi / 2) ** 2, 4)


@inlined
def minimum(left: Vector, right: Vector | float) -> Vector:
    return where_less(left, right, left, right)


@inlined
def maximum(left: Vector, right: Vector | float) -> Vector:
    return where_less(right, left, left, right)


@inlined
def exp(x: Vector) -> Vector:
    """e**x, with x held within ±40."""
    exponent = minimum(maximum(x, -_LARGEST_EXPONENT), _LARGEST_EXPONENT) * (1 / _LN_2)
    rounded = exponent + _ROUNDER
    fractional_power = _power_of_two(exponent - (rounded - _ROUNDER))
    return floats_from_bits(float_bits(fractional_power) + (float_bits(rounded) << _FRACTION_BITS))


@inlined
def tanh(x: Vector) -> Vector:
    return 1 - 2 / (exp(x * 2) + 1)


@inlined
def log(x: Vector) -> Vector:
    """The logarithm of positive normal floats, split as a power of two times a number in [√½, √2)."""
    shifted = float_bits(x) + (_ONE_BITS - _ROOT_HALF_BITS)
    exponent = signed_values((shifted >> _FRACTION_BITS) - _EXPONENT_BIAS)
    excess = floats_from_bits((shifted & _FRACTION_MASK) + _ROOT_HALF_BITS) - 1
    return excess * _log1p_ratio(excess) + exponent * _LN_2


@inlined
def sine_and_cosine(angle: Vector) -> tuple[Vector, Vector]:
    """For angles within ±π/2."""
    square = angle * angle
    return angle * _sine_ratio(square), _cosine(square)
