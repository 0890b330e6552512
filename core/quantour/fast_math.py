"""An exponential and a logarithm that vectorise inside Numba loops, where ``np.exp`` does not.

Call them on scalars from other kernels. They have no branches and no table, are inlined by LLVM,
and are accurate to a few units in the last place.
"""

import math

import numpy as np

from quantour.arrays import Vector
from quantour.runtime.compiled import compiled

# Reordering sums would undo the rounding and the two-part reduction below.
inlined = compiled(forceinline=True, fastmath={"contract"})

LOG2_E = 1 / math.log(2)
# ln 2 in two parts, the first so short that its product with an exponent is exact.
LN2_HEAD = 355 / 512
LN2_TAIL = -2.1219444005469057e-4

# Adding these rounds to a whole number, and leaves it, biased, in the low bits.
ROUND32 = np.float32(1.5 * 2**23 + 127)
ROUND64 = 1.5 * 2**52 + 1023

EXP_SERIES = tuple(1 / math.factorial(k) for k in range(12, -1, -1))
EXP_SERIES32 = tuple(np.float32(term) for term in EXP_SERIES[-7:])
EXP2_SERIES32 = tuple(map(np.float32, (0.0096663685, 0.0559219758, 0.240223490, 0.693121045, 1)))
ATANH_SERIES = tuple(2 / k for k in range(19, 0, -2))
ATANH_SERIES32 = tuple(np.float32(term) for term in ATANH_SERIES[-5:])

ROOT_HALF32 = int(np.float32(math.sqrt(0.5)).view(np.int32))
ROOT_HALF64 = int(np.float64(math.sqrt(0.5)).view(np.int64))


@inlined
def polynomial(terms: tuple[float, ...], x: float) -> float:
    """Evaluate a polynomial, given its terms from the highest power down."""
    value = terms[0]
    for k in range(1, len(terms)):
        value = value * x + terms[k]
    return value


@inlined
def exp32(x: np.float32) -> np.float32:
    """Return eˣ in float32: 0 below -87, where it would be subnormal, and infinity above 88."""
    x = np.float32(x)
    # Clamped first, since arithmetic that ends in a subnormal is slow on some processors.
    clamped = np.float32(-87) if x < np.float32(-87) else x
    rounded = np.float32(clamped * np.float32(LOG2_E) + ROUND32)
    power = rounded - ROUND32
    rest = clamped - power * np.float32(LN2_HEAD) - power * np.float32(LN2_TAIL)
    scale = np.int32(np.float32(rounded).view(np.int32) << 23).view(np.float32)
    value = polynomial(EXP_SERIES32, rest) * scale
    value = np.float32(np.inf) if x > np.float32(88) else value
    return np.float32(0) if x < np.float32(-87) else value


@inlined
def rough_exp2(x: np.float32) -> np.float32:
    """Return 2ˣ in float32, to five digits, with x held between -100 and 100."""
    x = x if x > np.float32(-100) else np.float32(-100)
    x = x if x < np.float32(100) else np.float32(100)
    rounded = np.float32(x + ROUND32)
    scale = np.int32(np.float32(rounded).view(np.int32) << 23).view(np.float32)
    return polynomial(EXP2_SERIES32, x - (rounded - ROUND32)) * scale


@inlined
def exp64(x: float) -> float:
    """Return eˣ in float64: 0 below -708, where it would be subnormal, and infinity above 709."""
    clamped = -708.0 if x < -708.0 else x
    rounded = clamped * LOG2_E + ROUND64
    power = rounded - ROUND64
    rest = clamped - power * LN2_HEAD - power * LN2_TAIL
    scale = np.int64(np.float64(rounded).view(np.int64) << 52).view(np.float64)
    value = polynomial(EXP_SERIES, rest) * scale
    value = np.inf if x > 709.0 else value
    return 0.0 if x < -708.0 else value


@inlined
def log32(x: np.float32) -> np.float32:
    """Return ln x in float32, for finite x above 1.2e-38. Anything else gives nonsense."""
    bits = np.float32(x).view(np.int32)
    power = np.int32(np.int32(bits - ROOT_HALF32) >> 23)
    mantissa = np.int32(bits - (power << 23)).view(np.float32)
    ratio = (mantissa - np.float32(1)) / (mantissa + np.float32(1))
    series = ratio * polynomial(ATANH_SERIES32, ratio * ratio)
    return np.float32(power) * np.float32(1 / LOG2_E) + series


@inlined
def log64(x: float) -> float:
    """Return ln x in float64, for finite x above 2.3e-308. Anything else gives nonsense."""
    bits = np.float64(x).view(np.int64)
    power = (bits - ROOT_HALF64) >> 52
    mantissa = np.int64(bits - (power << 52)).view(np.float64)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    series = ratio * polynomial(ATANH_SERIES, ratio * ratio)
    return np.float64(np.int32(power)) * (1 / LOG2_E) + series


@compiled(forceinline=True, fastmath={"nnan", "nsz", "reassoc"})
def largest(values: Vector, size: int) -> float:
    """Return the largest of the first values, none NaN: that promise lets it vectorise."""
    top = values[0]
    for c in range(size):
        top = values[c] if values[c] > top else top
    return top
