"""An integer model, and its arithmetic in NumPy: the twin, bit for bit, of integer_routines.py.

It is what lets a model be calibrated, and its loss measured, without a C compiler.
"""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from neurolet.encoding import features as operations
from neurolet.estimators.targets import Classes
from neurolet.formats.description import STEPWISE_EDGE, STEPWISE_LINES, Answers, Description, Rows
from neurolet.kernels import layout

ONE = 65536  # in probabilities, and in the sums and outputs of curved activations
FLAG = 4096  # a unit's value for 1 in a one-hot code, a gap's flag or a wave
LIMIT = 2**29
MISSING = -(2**31)
WIDTH_BITS = 11  # of the distance between two knots
TABLE_SHIFTS = {8: 6, 16: 0}  # from a look-up table's entries to units

LEAK = round(layout.LEAK * 2**22)
LOG2_E = round(2**15 / math.log(2))
EXP_RANGE = (-12 * ONE, 9 * ONE)
POWER_SERIES = (890, 3404, 15824, 45418, ONE)  # 2 ** f for f in [0, 1), highest power first
EDGE = round(STEPWISE_EDGE * ONE)
LINES = [(round(slope * ONE), round(height * ONE)) for slope, height in STEPWISE_LINES]


class Units(NamedTuple):
    """An integer stands for a value as (value - offset) × scale."""

    scale: np.ndarray
    offset: np.ndarray

    def to_integers(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            scaled = np.clip(
                np.rint((values - self.offset) * self.scale), MISSING + 1, -MISSING - 1
            )
        return np.where(np.isnan(scaled), MISSING, scaled).astype(np.int64)

    def to_values(self, integers: np.ndarray) -> np.ndarray:
        return integers / self.scale + self.offset

    def take(self, which: Any) -> "Units":
        return Units(self.scale[which], self.offset[which])


class Ratio(NamedTuple):
    """Factors, each as multiplier / 2 ** shift."""

    multiplier: np.ndarray
    shift: np.ndarray

    @classmethod
    def near(cls, factors: np.ndarray) -> "Ratio":
        shift = np.clip(15 - np.frexp(factors)[1], 0, 62).astype(np.int64)
        return cls(np.minimum(np.rint(factors * 2.0**shift), 2**20).astype(np.int64), shift)


def rescale(values: np.ndarray, multiplier: Any, shift: Any) -> np.ndarray:
    return np.clip(((values * multiplier * 2 >> shift) + 1) >> 1, -LIMIT, LIMIT)


def narrow(values: np.ndarray) -> np.ndarray:
    return np.clip(values, -32767, 32767)


def _bits_beyond(values: np.ndarray, bits: int) -> np.ndarray:
    return np.maximum(np.frexp(values)[1] - bits, 0)


def squashed(z: np.ndarray, bend: np.ndarray) -> np.ndarray:
    size = np.minimum(abs(z), 2**24)
    bent = rescale(size, bend, 12)
    shift = _bits_beyond(bent, 15)
    root = np.sqrt((32768 >> shift).astype(np.int64) ** 2 + (bent >> shift) ** 2).astype(np.int64)
    return np.sign(z) * ((np.minimum(size >> shift, 65535) << 15) // root)


def cosine(turns: np.ndarray) -> np.ndarray:
    half = abs((turns & 65535) - 32768)
    s = np.minimum(half, 32768 - half) ** 2 >> 14
    c = 4096 - ((5053 - ((1035 - (79 * s >> 14)) * s >> 14)) * s >> 14)
    return np.where(half > 16384, c, -c)


def pack_widths(widths: np.ndarray) -> np.ndarray:
    """Each as 11 bits and a shift of 5, which is exact for those of `round_knots`."""
    shifts = _bits_beyond(widths, WIDTH_BITS)
    return (widths >> shifts << 5 | shifts).astype(np.uint16)


def round_knots(knots: np.ndarray) -> np.ndarray:
    """Rising knots whose distances can be packed. An outlying first knot moves no other."""

    def packable(width: int) -> int:
        shift = max(width.bit_length() - WIDTH_BITS, 0)
        return width >> shift << shift

    first, second, *others = knots.tolist()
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
    return low * 4096 + np.where(
        past >= width, 4095, (past >> shift << 12) // ((width >> shift) + 1)
    )


def activate(name: str, z: np.ndarray, gains: Any = None) -> np.ndarray:
    match name:
        case "linear":
            return z
        case "relu":
            return np.maximum(z, 0)
        case "leaky_relu":
            return np.where(z < 0, rescale(z, LEAK, 22), z)
        case "step" | "sign":
            return np.where(z < 0, 0 if name == "step" else -ONE, ONE)
        case "exp":
            log2 = rescale(np.clip(z, *EXP_RANGE), LOG2_E, 15)
            power = np.zeros_like(z)
            for coefficient in POWER_SERIES:
                power = coefficient + (power * (log2 & 65535) >> 16)
            return power << 12 >> (12 - (log2 >> 16))
        case "sigmoid":
            s = (2**32 - 1) // (ONE + activate("exp", -abs(z)))
            return np.where(z < 0, ONE - s, s)
        case "tanh":
            return 2 * activate("sigmoid", 2 * z) - ONE
        case "silu":
            return rescale(z, activate("sigmoid", z), 16)
        case "gained_silu":
            return z + rescale(activate("silu", z) - z, gains, 12)
        case "stepwise_tanh":
            t = np.min([rescale(abs(z), slope, 16) + height for slope, height in LINES], axis=0)
            return np.sign(z) * np.where(abs(z) > EDGE, ONE, t)
        case "stepwise_sigmoid":
            return (ONE + activate("stepwise_tanh", z >> 1)) >> 1
        case "softmax":
            powers = activate("exp", z - z.max(axis=1, keepdims=True))
            return powers * 65535 // powers.sum(axis=1, keepdims=True) + 1
    raise ValueError(f"the activation {name!r} cannot be exported")


@dataclass
class FixedEncoder:
    """Each of `centres` and `ratios` is keyed by operation, and has an entry for each feature."""

    description: Description
    units: Units  # of the caller's numbers
    periods: np.ndarray
    phases: np.ndarray
    centres: dict[int, np.ndarray]
    ratios: dict[int, Ratio]
    bends: np.ndarray
    knots: np.ndarray

    def encode(self, rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The dense units, the places on curves and the levels."""
        select = self.description.select
        x = self.units.to_integers(rows.numbers)
        turning = x[:, [source for source, _ in self.description.cycles]]
        x = np.hstack(
            [x, np.where(turning == MISSING, MISSING, (turning + self.phases) % self.periods)]
        )

        def gaps(operation: int) -> np.ndarray:
            return x[:, select(operation)["source"]] == MISSING

        def standardised(operation: int) -> np.ndarray:
            distances = x[:, select(operation)["source"]] - self.centres[operation]
            return rescale(distances, *self.ratios[operation]) * ~gaps(operation)

        z = standardised(operations.SCALED)
        levels = select(operations.LEVEL)
        products = select(operations.PRODUCT)
        scaled = narrow(squashed(z, self.bends) if self.bends.any() else z)
        pairs = scaled[:, products["first"]] * scaled[:, products["count"]]
        dense = [
            scaled,
            cosine(standardised(operations.WAVE)) * ~gaps(operations.WAVE),
            gaps(operations.GAP) * FLAG,
            (rows.codes[:, levels["source"]] == levels["first"]) * FLAG,
            narrow(rescale(pairs, *self.ratios[operations.PRODUCT])),
        ]
        curves = select(operations.CURVE)
        places = np.where(
            gaps(operations.CURVE), self.centres[operations.CURVE], x[:, curves["source"]]
        )
        for i, curve in enumerate(curves):
            places[:, i] = place(places[:, i], self.knots[curve["first"] :][: curve["count"]])
        return np.hstack(dense), places, rows.codes[:, select(operations.CODE)["source"]]


@dataclass
class FixedLayer:
    """z = weights · u × ratio + biases; a hidden unit is then activation(z) >> drop."""

    weights: np.ndarray  # int8 or int16 (fan_in, units)
    ratio: Ratio
    biases: np.ndarray
    activation: str
    gains: np.ndarray | None
    drop: int

    def products(self, u: np.ndarray) -> np.ndarray:
        exact = u.astype(float) @ self.weights  # these sums fit a double, and BLAS is quick
        return rescale(exact.astype(np.int64), *self.ratio)

    def sums(self, u: np.ndarray) -> np.ndarray:
        return np.clip(self.products(u) + self.biases, -LIMIT, LIMIT)

    def outputs(self, u: np.ndarray) -> np.ndarray:
        return narrow(activate(self.activation, self.sums(u), self.gains) >> self.drop)


@dataclass
class FixedNetwork:
    tables: dict[str, list[np.ndarray]]  # "curve" and "category"
    layers: list[FixedLayer] = field(default_factory=list)

    def first_units(self, dense: np.ndarray, places: np.ndarray, levels: np.ndarray) -> np.ndarray:
        units = [dense]
        for table, at in zip(self.tables["curve"], places.T, strict=True):
            fraction = at[:, None] & 4095
            mixed = table[at >> 12] * (4096 - fraction) + table[(at >> 12) + 1] * fraction
            units.append(mixed >> (12 - TABLE_SHIFTS[8 * table.itemsize]))
        for table, level in zip(self.tables["category"], levels.T, strict=True):
            units.append(table[level].astype(np.int64) << TABLE_SHIFTS[8 * table.itemsize])
        return np.hstack(units)


@dataclass
class FixedModel:
    encoder: FixedEncoder
    networks: list[FixedNetwork]
    units: Units  # of the answers
    bits: int

    @property
    def yes_above(self) -> int:
        return round(self.encoder.description.yes_above * ONE)

    def answers(self, rows: Rows) -> Answers:
        """In integers, as the C gives them."""
        description = self.encoder.description
        encoded = self.encoder.encode(rows)
        raw = np.zeros((len(rows.numbers), description.n_outputs), np.int64)
        for fixed, net in zip(self.networks, description.networks, strict=True):
            u = fixed.first_units(*encoded)
            for i, layer in enumerate(fixed.layers[:-1]):
                u = np.hstack([u, layer.outputs(u[:, net.structure.reads(i)])])
            last = fixed.layers[-1]
            raw = np.clip(raw + last.sums(u[:, -len(last.weights) :]), -LIMIT, LIMIT)
        target = description.target
        output = description.output
        if not isinstance(target, Classes):
            return Answers(activate(output, raw), raw[:, :0])
        chosen = raw.argmax(axis=1)[:, None] if output == "softmax" else raw > self.yes_above
        return Answers(
            activate(output, raw * [-1, 1] if target.binary else raw), chosen.astype(int)
        )
