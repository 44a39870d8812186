"""Choosing an integer model's scales and weights from the user's rows.

Units are 16-bit, each with its own `step`: the real amount that 1 stands for. Layers are rounded
in order, each on the integer outputs of those before, so that it can make up for their errors.
"""

import numpy as np

from neurolet.encoding.features import CURVE, PRODUCT, SCALED, WAVE
from neurolet.estimators.targets import Numbers
from neurolet.formats.c.fixed_point import (
    FLAG,
    LIMIT,
    ONE,
    TABLE_SHIFTS,
    FixedEncoder,
    FixedLayer,
    FixedModel,
    FixedNetwork,
    Ratio,
    Units,
    round_knots,
)
from neurolet.formats.description import Description, Rows
from neurolet.io.kinds import BOOLEAN
from neurolet.network.network import Network

PEAK = 8192  # a unit's largest value on the rows given; four times that still fits
STRAIGHT = ("linear", "relu", "leaky_relu")  # these work at any scale
THRESHOLDS = ("step", "sign")
WIDEST_COMPENSATED = 2048


def calibrate(description: Description, rows: Rows, bits: int) -> FixedModel:
    inputs = description.encode(rows)
    encoder, steps = _encoder(description, rows, inputs.dense.astype(float))
    units, gain, shift = _output_units(description, rows)
    encoded = encoder.encode(rows)
    networks = []
    for net in description.networks:
        fixed, table_steps = _tables(net, bits)
        u = fixed.first_units(*encoded)
        real = net.units(inputs).astype(float)
        unit_steps = np.concatenate([steps, *table_steps])
        for i, (weights, biases) in enumerate(zip(net.weights, net.biases, strict=True)):
            reads = net.structure.reads(i)
            last = i + 1 == len(net.weights)
            sums = real[:, reads] @ weights + biases
            scaled = weights * unit_steps[reads, None]
            scale = gain if last and net.output not in THRESHOLDS else _sum_scale(net, i, sums)
            wanted = sums * scale + (shift / len(description.networks) if last else 0)
            fixed.layers.append(layer := _layer(net, i, scaled * scale, u[:, reads], wanted, bits))
            if not last:
                step = _choose_step(layer, scale, real[:, reads.stop :][:, : len(biases)])
                u = np.hstack([u, layer.outputs(u[:, reads])])
                unit_steps = np.append(unit_steps, step)
        networks.append(fixed)
    return FixedModel(encoder, networks, units, bits)


def _peaks(values: np.ndarray) -> np.ndarray:
    peaks = abs(values).max(axis=0).astype(float)
    return np.where(peaks > 1e-30, peaks, 1.0)


def _decimal_units(centre: np.ndarray, spread: np.ndarray) -> Units:
    """Five or six digits for the spread. An offset is used only where there is no room without."""
    scale = 10.0 ** np.floor(np.log10(1e5 / np.clip(spread, 1e-290, 1e290)))
    return Units(scale, np.where(abs(centre) / 1000 > spread, np.rint(centre * scale) / scale, 0))


def _input_units(description: Description, rows: Rows) -> tuple[Units, np.ndarray]:
    """And each number's usual value."""
    scaled = description.select(SCALED)
    numbers = np.ma.masked_invalid(rows.numbers)
    usual = np.ma.median(numbers, axis=0).filled(0)
    spread = np.ones(numbers.shape[1])
    spread[scaled["source"]] = scaled["scale"]
    plain = np.isin(range(len(spread)), scaled["source"][scaled["bend"] > 0], invert=True)
    seen = abs(numbers - usual).mean(axis=0).filled(0)  # imported models do not know their scales
    units = _decimal_units(usual, np.where(plain & (seen > 0), seen, spread))
    for item, place in description.places(codes=False):
        if item.kind == BOOLEAN:
            units.scale[place] = 1
            units.offset[place] = 0
    for place in {source for source, _ in description.cycles}:  # a period must be whole
        reach = max(_peaks(numbers[:, [place]].filled(usual[place]) - usual[place])[0], 1)
        units.scale[place] = min(1, 10.0 ** np.floor(np.log10(2**30 / reach)))
        units.offset[place] = np.rint(usual[place])
    return units, usual


def _encoder(
    description: Description, rows: Rows, dense: np.ndarray
) -> tuple[FixedEncoder, np.ndarray]:
    """And the step of each dense unit."""
    (units, usual) = _input_units(description, rows)
    select = description.select
    turning = units.take([source for source, _ in description.cycles])
    periods = np.array([period for _, period in description.cycles])
    every = Units(np.append(units.scale, turning.scale), np.append(units.offset, 0 * periods))
    scaled, waves, products, curves = map(select, (SCALED, WAVE, PRODUCT, CURVE))
    if description.target is None:  # raw inputs may lie far from 0; the biases will make up for it
        scaled["centre"] = usual[scaled["source"]]
        dense = dense - scaled["centre"]

    steps = np.full(dense.shape[1], 1 / FLAG)
    for features in (scaled, products):
        steps[features["slot"]] = _peaks(dense[:, features["slot"]]) / PEAK
    steps[: len(scaled)] = np.maximum(steps[: len(scaled)], (scaled["bend"] > 0) / PEAK)
    factors = {
        SCALED: 1 / (every.scale[scaled["source"]] * scaled["scale"] * steps[scaled["slot"]]),
        WAVE: ONE / (every.scale[waves["source"]] * waves["scale"] * 2 * np.pi),
        PRODUCT: steps[products["first"]] * steps[products["count"]] / steps[products["slot"]],
    }
    knots = every.take(np.repeat(curves["source"], curves["count"])).to_integers(description.knots)
    for curve in curves:  # rounding must not merge two
        own = knots[curve["first"] :][: curve["count"]]
        rise = np.arange(curve["count"])
        own[:] = round_knots(np.maximum.accumulate(np.minimum(own - rise, 2**31 - len(own))) + rise)
    encoder = FixedEncoder(
        description,
        units,
        periods=np.maximum(np.rint(periods * turning.scale), 1).astype(np.int64),
        phases=np.rint(turning.offset % periods * turning.scale).astype(np.int64),
        centres={
            operation: every.take(features["source"]).to_integers(features["centre"])
            for operation, features in ((SCALED, scaled), (WAVE, waves), (CURVE, curves))
        },
        ratios={operation: Ratio.near(values) for operation, values in factors.items()},
        bends=np.rint(scaled["bend"] * steps[scaled["slot"]] * 2**27).astype(np.int64),
        knots=knots,
    )
    return encoder, steps


def _output_units(description: Description, rows: Rows) -> tuple[Units, np.ndarray, np.ndarray]:
    """The answers' units, and the gain and shift from a raw output to its integer."""
    target = description.target
    zeros = np.zeros(description.n_outputs)
    if isinstance(target, Numbers):
        units = _decimal_units(target.centre, target.scale)
        if description.output == "exp":
            return units, zeros + ONE, np.log(target.scale * units.scale / ONE) * ONE
        return units, target.scale * units.scale, (target.centre - units.offset) * units.scale
    if description.output in STRAIGHT:
        units = _decimal_units(zeros, _peaks(description.answers(rows).values) / 10)
        return units, units.scale, zeros
    return (
        Units(np.full(description.n_values, float(ONE)), np.zeros(description.n_values)),
        zeros + ONE,
        zeros,
    )


def _tables(net: Network, bits: int) -> tuple[FixedNetwork, list[np.ndarray]]:
    """The look-ups in integers, and the steps of their units."""
    fixed = FixedNetwork({"curve": [], "category": []})
    steps = []
    up = 2 ** TABLE_SHIFTS[bits]
    for kind, tables in fixed.tables.items():
        for table in net.views(kind):
            step = _peaks(table) / (PEAK // up - 1)
            tables.append(np.rint(table / step).astype(f"int{bits}"))
            steps.append(step / up)
    return fixed, steps


def _sum_scale(net: Network, index: int, sums: np.ndarray) -> np.ndarray:
    """The integer that stands for 1 in each unit's sum."""
    if net.activations[index] in STRAIGHT:
        return PEAK / _peaks(sums)
    if net.activations[index] in THRESHOLDS:
        return 2**20 / _peaks(sums)
    return np.full(sums.shape[1], float(ONE))


def _choose_step(layer: FixedLayer, sum_scale: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Set how many bits the layer's outputs drop, and return their steps."""
    if layer.activation in STRAIGHT:
        return 1 / sum_scale
    layer.drop = int(np.clip(np.ceil(np.log2(_peaks(outputs).max() * ONE / PEAK)), 0, 30))
    return np.full(len(sum_scale), 2.0**layer.drop / ONE)


def _layer(
    net: Network, index: int, weights: np.ndarray, u: np.ndarray, wanted: np.ndarray, bits: int
) -> FixedLayer:
    """The layer whose sums of `u` come nearest to `wanted`, given real `weights` that would do."""
    top = 2 ** (bits - 1) - 1
    ratio = Ratio.near(_peaks(weights) / top)
    steps = np.maximum(ratio.multiplier, 1) / 2.0**ratio.shift
    rounded = _round_together(weights / steps, u, top).astype(f"int{bits}")
    gains = net.gains.get(index + 1)
    gains = None if gains is None else np.rint(np.clip(gains, -1e3, 1e3) * 4096).astype(np.int64)
    layer = FixedLayer(rounded, ratio, np.zeros(0), net.activations[index], gains, drop=0)
    products = layer.products(u)
    biases = np.rint((wanted - products).mean(axis=0))
    if layer.activation in THRESHOLDS:  # keep each row on its side, if a bias can
        least = -np.min(products, axis=0, where=wanted >= 0, initial=LIMIT)
        most = -np.max(products, axis=0, where=wanted < 0, initial=-LIMIT) - 1
        biases = np.where(least <= most, np.clip(biases, least, most), biases)
    layer.biases = np.clip(biases, -LIMIT, LIMIT).astype(np.int64)
    return layer


def _round_together(weights: np.ndarray, u: np.ndarray, top: int) -> np.ndarray:
    """Round one input's weights at a time, and let the inputs still to come absorb the error.

    It is Optimal Brain Surgeon's correction, with rounding in place of removal. Zeros stay zero.
    """
    if len(weights) > WIDEST_COMPENSATED:
        return np.clip(np.rint(weights), -top, top)
    centred = u - u.mean(axis=0)
    curvature = centred.T @ centred
    curvature += np.eye(len(weights)) * (0.01 * curvature.diagonal().mean() + 1)
    shares = np.linalg.cholesky(np.linalg.inv(curvature)).T
    kept = weights != 0
    weights = weights.copy()
    for i in range(len(weights)):
        rounded = np.clip(np.rint(weights[i]), -top, top) * kept[i]
        weights[i:] -= np.outer(shares[i, i:] / shares[i, i], weights[i] - rounded)
        weights[i] = rounded
    return weights
