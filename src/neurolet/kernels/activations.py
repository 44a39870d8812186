"""From a unit's weighted sum to its output and slope, and dropout."""

from numpy import ndarray

from neurolet.kernels import layout
from neurolet.kernels.compiler import compiled, inlined, routine
from neurolet.kernels.functions import exp, log, maximum, sigmoid, sine_and_cosine, tanh
from neurolet.kernels.vectors import (
    Vector,
    broadcast,
    lanes,
    load,
    load_first,
    spread,
    store,
    store_first,
    uniform,
    where,
)


@inlined
def _respond(kind: int, z: Vector, gain: Vector, one: Vector) -> tuple:
    """A unit's output f(z), and its slopes ∂f/∂z and ∂f/∂gain."""
    if kind == layout.RELU:
        return where(z < 0, 0, z), z > 0, z
    if kind == layout.GAINED_SILU or kind == layout.SILU or kind == layout.SIGMOID:
        s = sigmoid(z)
        if kind == layout.SIGMOID:
            return s, s * (1 - s), z
        silu = z * s
        slope = s + silu * (1 - s)
        if kind == layout.SILU:
            return silu, slope, z
        return z + gain * (silu - z), 1 + gain * (slope - 1), silu - z
    if kind == layout.TANH:
        t = tanh(z)
        return t, 1 - t * t, z
    if kind == layout.LEAKY_RELU:
        slope = where(z > 0, 1, layout.LEAK)
        return slope * z, slope, z
    if kind == layout.GAIN:
        return gain * z, gain, z
    if kind == layout.EXP:
        e = exp(z)
        return e, e, z
    if kind == layout.STEP or kind == layout.SIGN:
        return where(z >= 0, 1, 0 if kind == layout.STEP else -1), one * 0, z
    if kind == layout.STEPWISE_TANH or kind == layout.STEPWISE_SIGMOID:
        t, slope = _stepwise_tanh(z if kind == layout.STEPWISE_TANH else z * 0.5)
        return (t, slope, z) if kind == layout.STEPWISE_TANH else (0.5 + 0.5 * t, 0.25 * slope, z)
    if kind == layout.SQUARE:
        return z * z, z + z, z
    if kind == layout.GAUSSIAN:
        e = exp(-z * z)
        return e, -2 * z * e, z
    if kind == layout.SINE or kind == layout.COSINE:
        sine, cosine = sine_and_cosine(z)
        return (sine, cosine, z) if kind == layout.SINE else (cosine, -sine, z)
    if kind == layout.SOFTSIGN:
        inverse = 1 / (1 + abs(z))
        return z * inverse, inverse * inverse, z
    return z, one, z


@inlined
def _stepwise_tanh(z: Vector) -> tuple[Vector, Vector]:
    x1, x2, x3 = layout.STEPWISE_SUMS
    y1, y2, y3 = layout.STEPWISE_OUTPUTS
    size = abs(z)
    slope = where(
        size < x1, y1 / x1, where(size < x2, (y2 - y1) / (x2 - x1), (y3 - y2) / (x3 - x2))
    )
    t = where(size > x3, 1, where(size < x2, y1 + slope * (size - x1), y2 + slope * (size - x2)))
    return where(z < 0, -t, t), where(size > x3, 0, slope)


@inlined
def _per_unit(parameters: ndarray, index: int, stride: int) -> Vector:
    return load(parameters, index) if stride == 1 else broadcast(parameters, index)


@routine
def activate(
    kind: int,
    units: ndarray,
    slopes: ndarray,
    gain_slopes: ndarray,
    parameters: ndarray,
    biases: int,
    gains: int,
    n_units: int,
    stride: int,
    learning: bool,
    dropout: float,
    key: int,
) -> None:
    """Add the biases to a layer's sums and turn them into outputs, in place.

    `biases` and `gains` are places in `parameters`, or -1. `dropout` silences a random share of the
    outputs, and scales up the rest to keep their mean.
    """
    bias = spread(units, 0)
    gain = spread(units, 1)
    one = spread(units, 1)
    unit = 0
    while unit < n_units:
        if biases >= 0:
            bias = _per_unit(parameters, biases + unit, stride)
        if gains >= 0:
            gain = _per_unit(parameters, gains + unit, stride)
        for i in range(unit * stride, (unit + 1) * stride, lanes(units)):
            output, slope, gain_slope = _respond(kind, load(units, i) + bias, gain, one)
            if dropout > 0:
                kept = where(uniform(units, key + i) < dropout, 0, 1 / (1 - dropout))
                output *= kept
                slope *= kept
                gain_slope *= kept
            store(units, i, output)
            if learning:
                store(slopes, i, slope)
                if gains >= 0:
                    store(gain_slopes, i, gain_slope)
        unit += lanes(units) if stride == 1 else 1


@compiled(allocates=False)
def fill_slopes(kind: int, sums: ndarray, gains: ndarray, count: int) -> None:
    """Replace each of `sums[:count]` with the activation's slope there."""
    for i in range(0, count, lanes(sums)):
        store(sums, i, _respond(kind, load(sums, i), load(gains, i), spread(sums, 1))[1])


@routine
def softmax(
    probabilities: ndarray, sums: ndarray, n_classes: int, stride: int
) -> tuple[Vector, Vector]:
    """Softmax for one vector of rows. Returns the largest sum, and log Σ exp(sum - largest)."""
    largest = load_first(sums, 0, stride)
    for j in range(1, n_classes):
        largest = maximum(load_first(sums, j * stride, stride), largest)
    denominator = spread(sums, 0)
    for j in range(n_classes):
        numerator = exp(load_first(sums, j * stride, stride) - largest)
        store_first(probabilities, j * stride, numerator, stride)
        denominator += numerator
    share = 1 / denominator
    for j in range(n_classes):
        store_first(probabilities, j * stride, load(probabilities, j * stride) * share, stride)
    return largest, log(denominator)
