"""Choosing an integer model's scales and weights from the user's rows."""

from typing import NamedTuple

import numpy as np

from neurolet.encoding.numbers import Scaled
from neurolet.formats.c.fixed_point import MISSING, MOST, ONE
from neurolet.formats.description import Description
from neurolet.io.kinds import DATE

STRAIGHT = ("linear", "relu", "leaky_relu")  # these activations work at any scale
THRESHOLDS = ("step", "sign")
STEPS_IN_A_SPREAD = 1e5  # at most, and over a tenth of that
EXACT_IN_A_FLOAT = 2**22  # steps from an offset, with room for a few spreads
WIDEST_COMPENSATED = 2048


class Units(NamedTuple):
    """An integer stands for a value as (value - offset) × scale."""

    scale: np.ndarray
    offset: np.ndarray

    @classmethod
    def decimal(cls, centre: np.ndarray, spread: np.ndarray) -> "Units":
        """There is an offset only where a float needs one, and if it can be, it is a float."""
        scale = 10.0 ** np.floor(np.log10(STEPS_IN_A_SPREAD / np.clip(spread, 1e-290, 1e290)))
        for simpler in (np.clip(centre, -1e38, 1e38).astype(np.float32), np.zeros(1)):
            centre = np.where(abs(centre - simpler) < EXACT_IN_A_FLOAT / scale, simpler, centre)
        return cls(scale, centre)

    def to_integers(self, values: np.ndarray) -> np.ndarray:
        """Halves go away from zero, as in the header's macros."""
        with np.errstate(over="ignore"):
            scaled = np.clip((values - self.offset) * self.scale, -MOST, MOST)
        return np.nan_to_num(np.trunc(scaled + np.sign(scaled) / 2), nan=MISSING).astype(np.int64)


def peaks(values: np.ndarray) -> np.ndarray:
    largest = abs(values).max(axis=0).astype(float)
    return np.where(largest > 1e-30, largest, 1.0)


def input_units(description: Description, given: np.ndarray) -> tuple[Units, np.ndarray]:
    """The units of the caller's numbers, and the bits of fraction that the program adds to each.

    Whole numbers are taken as they are, and dates as seconds if they fit, so that cycles are whole.
    """
    scaled = description.layout.block(Scaled)
    numbers = np.ma.masked_invalid(given)
    usual = np.ma.median(numbers, axis=0).filled(0)
    distances = abs(numbers - usual)
    spread = distances.mean(axis=0).filled(0)  # imported models do not know their scales
    known = (scaled.bends > 0) | (spread[description.sources(scaled)] == 0)
    spread[description.sources(scaled)[known]] = scaled.scales[known]
    spread[spread == 0] = 1
    scale, offset = Units.decimal(usual, spread)
    size = peaks(numbers.filled(0))
    whole = (numbers % 1 == 0).all(axis=0).filled(False) & (size < MOST / 2)
    scale[whole] = 1
    offset[whole] = 0
    for item in description.inputs:
        if item.column and item.column.kind == DATE and spread[j := item.start] > 1000:
            size[j] = distances.filled(1)[:, j].max()
            scale[j] = min(1, 10.0 ** np.floor(np.log10(MOST / 2 / max(size[j], 1))))
            offset[j] = np.float32(np.rint(usual[j]))
    bits = np.log2(np.minimum(STEPS_IN_A_SPREAD / spread, MOST / 8 / size))
    return Units(scale, offset), np.where(whole, bits.clip(0, 30), 0).astype(np.int64)


def output_units(description: Description, values: np.ndarray) -> tuple[Units, Units]:
    """The units of the answers, and of the logits. `values` are the model's own answers."""
    output = description.output
    zeros = np.zeros(description.ensemble.n_outputs)
    if output.scale is not None:
        units = Units.decimal(output.centre + zeros, output.scale)
        if output.link == "exp":
            return units, Units(zeros + ONE, -np.log(output.scale * units.scale / ONE))
        return units, Units(
            output.scale * units.scale, (units.offset - output.centre) / output.scale
        )
    if output.link in STRAIGHT:
        return (Units.decimal(zeros, peaks(values) / 10),) * 2
    return Units(np.full(output.n_values, ONE * 1.0), 0 * values[0]), Units(zeros + ONE, zeros)


def round_together(weights: np.ndarray, u: np.ndarray, top: int) -> np.ndarray:
    """Round one input's weights at a time, and let the inputs still to come absorb the error.

    It is Optimal Brain Surgeon's correction, with rounding in place of removal. Zeros stay zero,
    and no weight changes its sign, so that a monotonic network stays so.
    """
    least = -top * (weights < 0)
    most = top * (weights > 0)
    if len(weights) > WIDEST_COMPENSATED:
        return np.clip(np.rint(weights), least, most)
    centred = u - u.mean(axis=0)
    curvature = centred.T @ centred
    curvature += np.eye(len(weights)) * (0.01 * curvature.diagonal().mean() + 1)
    shares = np.linalg.cholesky(np.linalg.inv(curvature)).T
    weights = weights.copy()
    for i in range(len(weights)):
        rounded = np.clip(np.rint(weights[i]), least[i], most[i])
        weights[i:] -= np.outer(shares[i, i:] / shares[i, i], weights[i] - rounded)
        weights[i] = rounded
    return weights


def biases_for(products: np.ndarray, wanted: np.ndarray, activation: str) -> np.ndarray:
    """What brings the products nearest to the wanted sums."""
    biases = np.rint((wanted - products).mean(axis=0))
    if activation in THRESHOLDS:  # keep each row on its side, if a bias can
        least = -np.min(products, axis=0, where=wanted >= 0, initial=MOST)
        most = -np.max(products, axis=0, where=wanted < 0, initial=-MOST) - 1
        biases = np.where(least <= most, np.clip(biases, least, most), biases)
    return biases
