"""The arithmetic of integer.c in NumPy, bit for bit.

It is what lets a model be calibrated, and its loss measured, without a C compiler.
"""

import math
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from neurolet.formats.c.code import read_routines, unit_routines
from neurolet.formats.description import STEPWISE_EDGE, STEPWISE_LINES
from neurolet.kernels import layout

ONE = 65536  # in probabilities, and in the sums and outputs of curved activations
FLAG = 4096  # a unit's value for 1 in a one-hot code, a missing value's flag or a wave
LIMIT = 2**29
MOST = 2**31 - 1
MISSING = -(2**31)
WIDTH_BITS = 11  # of the distance between two knots
TABLE_SHIFTS = {8: 6, 16: 0}  # from a look-up table's entries to units, by the weights' bits

LEAK = round(layout.LEAK * 2**22)
TURNS = round(2**22 / math.tau)  # in a radian
LOG2_E = round(2**15 / math.log(2))
EXP_RANGE = {"bottom": -12 * ONE, "top": 9 * ONE}
POWER_SERIES = (890, 3404, 15824, 45418, ONE)  # 2 ** f for f in [0, 1), highest power first
EDGE = round(STEPWISE_EDGE * ONE)
LINES = [(round(slope * ONE), round(height * ONE)) for slope, height in STEPWISE_LINES]


def ratio(factors: np.ndarray) -> dict[str, np.ndarray]:
    """Each factor as multiplier / 2 ** shift."""
    shift = np.clip(15 - np.frexp(factors)[1], 0, 62).astype(np.int64)
    multiplier = np.minimum(np.rint(factors * 2.0**shift), 2**20).astype(np.int64)
    return {"multiplier": multiplier, "shift": shift}


def rescale(values: np.ndarray, multiplier: ArrayLike, shift: ArrayLike) -> np.ndarray:
    return np.clip(((values * np.asarray(multiplier) * 2 >> shift) + 1) >> 1, -LIMIT, LIMIT)


def narrow(values: np.ndarray) -> np.ndarray:
    return np.clip(values, -32767, 32767)


def squashed(z: np.ndarray, limits: np.ndarray) -> np.ndarray:
    limit = np.maximum(limits, 1).astype(np.uint64)
    size = np.minimum(abs(z).astype(np.uint64), (2**32 - 1) // limit)
    root = np.sqrt((size * limit) ** 2 // (size**2 + limit**2)).astype(np.int64)
    return np.where(limits, np.sign(z) * root, z)


def cosine(turns: np.ndarray) -> np.ndarray:
    half = abs((turns & 65535) - 32768)
    s = np.minimum(half, 32768 - half) ** 2 >> 14
    c = 4096 - ((5053 - ((1035 - (79 * s >> 14)) * s >> 14)) * s >> 14)
    return np.where(half > 16384, c, -c)


def _bits_beyond(values: ArrayLike, bits: int) -> np.ndarray:
    return np.maximum(np.frexp(values)[1] - bits, 0).astype(np.int64)


def pack_widths(widths: np.ndarray) -> np.ndarray:
    """Each as 11 bits and a shift of 5, which is exact for those of `round_knots`."""
    shifts = _bits_beyond(widths, WIDTH_BITS)
    return (widths >> shifts << 5 | shifts).astype(np.uint16)


def round_knots(knots: np.ndarray) -> np.ndarray:
    """Rising knots whose distances can be packed. An outlying first knot moves no other."""

    def packable(width: int) -> int:
        shift = int(_bits_beyond(width, WIDTH_BITS))
        return width >> shift << shift

    rise = np.arange(len(knots))  # no two may merge
    first, second, *others = np.maximum.accumulate(np.minimum(knots - rise, MOST - rise[-1])) + rise
    rounded = [second - packable(second - first), second]
    for knot in others:
        rounded.append(rounded[-1] + packable(knot - rounded[-1]))
    return np.array(rounded)


def place(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    x = np.maximum(x, knots[0])
    low = np.minimum(np.searchsorted(knots, x, "right") - 1, len(knots) - 2)
    past = x - knots[low]
    width = np.diff(knots)[low]
    shift = _bits_beyond(width, 19)
    fraction = (past >> shift << 12) // ((width >> shift) + 1)
    return low * 4096 + np.where(past >= width, 4095, fraction)


def exponential(z: np.ndarray) -> np.ndarray:
    log2 = rescale(z.clip(EXP_RANGE["bottom"], EXP_RANGE["top"]), LOG2_E, 15)
    power = reduce(lambda p, c: c + (p * (log2 & 65535) >> 16), POWER_SERIES, 0 * z)
    return power << 12 >> (12 - (log2 >> 16))


def sigmoid(z: np.ndarray) -> np.ndarray:
    s = 4294934528 // (65535 + exponential(-abs(z)))  # exactly a half at 0, and 1 at most
    return np.where(z < 0, ONE - s, s)


def silu(z: np.ndarray) -> np.ndarray:
    return rescale(z, sigmoid(z), 16)


def gained(z: np.ndarray, gain: np.ndarray) -> np.ndarray:
    above = z & 2047
    left, right = (knot - silu(knot) for knot in (z - above, z - above + 2048))
    return rescale((z << 23) - (left * (2048 - above) + right * above) * gain, 1, 23)


def stepwise(z: np.ndarray) -> np.ndarray:
    t = np.min([rescale(abs(z), slope, 16) + height for slope, height in LINES], axis=0)
    return np.sign(z) * np.where(abs(z) > EDGE, ONE, t)


def softmax(z: np.ndarray) -> np.ndarray:
    powers = exponential(z - z.max(axis=1, keepdims=True))
    return powers * 65535 // powers.sum(axis=1, keepdims=True) + 1


class Activation(NamedTuple):
    c: str
    twin: Callable[..., np.ndarray]


ACTIVATIONS = {
    "linear": Activation("z", lambda z: z),
    "relu": Activation("z < 0 ? 0 : z", lambda z: np.maximum(z, 0)),
    "leaky_relu": Activation(
        f"z < 0 ? rescale(z, {LEAK}, 22) : z", lambda z: np.where(z < 0, rescale(z, LEAK, 22), z)
    ),
    "step": Activation("z < 0 ? 0 : 65536", lambda z: np.where(z < 0, 0, ONE)),
    "sign": Activation("z < 0 ? -65536 : 65536", lambda z: np.where(z < 0, -ONE, ONE)),
    "exp": Activation("exponential(z)", exponential),
    "sigmoid": Activation("sigmoid(z)", sigmoid),
    "tanh": Activation("2 * sigmoid(2 * z) - 65536", lambda z: 2 * sigmoid(2 * z) - ONE),
    "silu": Activation("rescale(z, sigmoid(z), 16)", silu),
    "gained_silu": Activation("gained(z, gain)", gained),
    "softsign": Activation(
        "softsign(z)", lambda z: np.sign(z) * (65535 - (2**32 - 1) // (ONE + abs(z)))
    ),
    "square": Activation("rescale(z, z, 16)", lambda z: rescale(z, z, 16)),
    "gaussian": Activation(
        "exponential(-rescale(z, z, 16))", lambda z: exponential(-rescale(z, z, 16))
    ),
    "cosine": Activation(
        f"16 * cosine(rescale(z, {TURNS}, 22))", lambda z: 16 * cosine(rescale(z, TURNS, 22))
    ),
    "sine": Activation(
        f"16 * cosine(rescale(z, {TURNS}, 22) - 16384)",
        lambda z: 16 * cosine(rescale(z, TURNS, 22) - 16384),
    ),
    "stepwise_tanh": Activation("stepwise(z)", stepwise),
    "stepwise_sigmoid": Activation(
        "(65536 + stepwise(z >> 1)) >> 1", lambda z: (ONE + stepwise(z >> 1)) >> 1
    ),
}


def routines(bits: int) -> list[str]:
    lines = [f"rescale(size, {slope}, 16) + {height}" for slope, height in LINES]
    constants = {
        "least_line": reduce("clamp({},\n        {})".format, lines),
        "power_series": reduce("{1} + (({0}) * f >> 16)".format, map(str, POWER_SERIES)),
        "up": TABLE_SHIFTS[bits],
    }
    paragraphs = read_routines(
        "integer.c", limit=LIMIT, edge=EDGE, log2_e=LOG2_E, **EXP_RANGE, **constants
    )
    return paragraphs + unit_routines("int32_t", {name: a.c for name, a in ACTIVATIONS.items()})
