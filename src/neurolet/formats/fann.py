"""Importing a network that the FANN library saved.

A FANN neuron gives f(clamp(steepness × sum, ±150 / steepness)), and each has its own f. Here the
steepness goes into the weights, and a layer of several activations becomes several layers.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from neurolet import checks
from neurolet.files import PathLike
from neurolet.formats.fann_files import FannFile, parse_network
from neurolet.network.network import Network

MAX_PARAMETERS = 100_000_000  # a sparse network is stored whole, with a mask
CLAMP = 150
UNBOUNDED = ("linear", "relu", "leaky_relu")


class Activation(NamedTuple):
    ours: str
    factor: float = 1  # from FANN's sum to ours
    flat_beyond: float = np.inf  # a clamp further out than this changes nothing
    bounds: tuple[float, float] = (-np.inf, np.inf)  # its own clamp
    gain: float = 1  # FANN's output is ours × gain + shift
    shift: float = 0


# In the order of FANN's codes.
ACTIVATIONS = {
    "LINEAR": Activation("linear"),
    "THRESHOLD": Activation("step", flat_beyond=0),
    "THRESHOLD_SYMMETRIC": Activation("sign", flat_beyond=0),
    "SIGMOID": Activation("sigmoid", 2, 7.5),
    "SIGMOID_STEPWISE": Activation("stepwise_sigmoid", 2, 2.7),
    "SIGMOID_SYMMETRIC": Activation("tanh", 1, 7.5),
    "SIGMOID_SYMMETRIC_STEPWISE": Activation("stepwise_tanh", 1, 2.7),
    "GAUSSIAN": Activation("gaussian", flat_beyond=4),
    "GAUSSIAN_SYMMETRIC": Activation("gaussian", flat_beyond=4, gain=2, shift=-1),
    "GAUSSIAN_STEPWISE": Activation("gaussian", flat_beyond=0, gain=0),  # FANN always gives 0
    "ELLIOT": Activation("softsign", gain=0.5, shift=0.5),
    "ELLIOT_SYMMETRIC": Activation("softsign"),
    "LINEAR_PIECE": Activation("linear", bounds=(0, 1)),
    "LINEAR_PIECE_SYMMETRIC": Activation("linear", bounds=(-1, 1)),
    "SIN_SYMMETRIC": Activation("sine"),
    "COS_SYMMETRIC": Activation("cosine"),
    "SIN": Activation("sine", gain=0.5, shift=0.5),
    "COS": Activation("cosine", gain=0.5, shift=0.5),
    "LINEAR_PIECE_RECT": Activation("relu"),
    "LINEAR_PIECE_RECT_LEAKY": Activation("leaky_relu"),
}


def read_fann(path: PathLike, *, scaling: bool = True) -> Network:
    """Import a network that FANN saved in floating point: layered, sparse or shortcut.

    Args:
        path: The `.net` file.
        scaling: If the file has scaling parameters, take and give the user's units, like
            fann_scale_input, fann_run and fann_descale_output in turn. False leaves fann_run alone.

    Returns:
        A network that predicts as FANN does.
    """
    try:
        with np.errstate(all="ignore"):  # whatever overflows is refused at the end
            return _convert(parse_network(Path(path).read_text("latin-1")), scaling)
    except ValueError as error:
        raise ValueError(f"cannot read {path} as a FANN network: {error}") from None


class Sums(NamedTuple):
    """Some units' sums. Connection k adds weights[k] × unit sources[k] to sum targets[k]."""

    sources: np.ndarray  # -1 for a bias
    targets: np.ndarray
    weights: np.ndarray
    size: int

    @classmethod
    def of(cls, *terms: tuple[np.ndarray | int, np.ndarray | float]) -> "Sums":
        """From (sources, weights) pairs, each of which has one connection for each sum."""
        arrays = np.broadcast_arrays(*(part for term in terms for part in term))
        count = len(arrays[0])
        return cls(
            np.concatenate(arrays[::2]),
            np.tile(range(count), len(terms)),
            np.concatenate(arrays[1::2]),
            count,
        )

    def times(self, gains: np.ndarray) -> "Sums":
        return self._replace(weights=self.weights * gains[self.targets])

    def plus(self, shifts: np.ndarray) -> "Sums":
        sources, targets, weights = map(np.append, self[:3], Sums.of((-1, shifts))[:3])
        return Sums(sources, targets, weights, self.size)

    def totals(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.targets, values, self.size)


@dataclass
class _Builder:
    n_units: int
    layers: list[tuple[str, Sums]] = field(default_factory=list)

    def add(self, activation: str, sums: Sums) -> np.ndarray:
        """Returns the new units' numbers."""
        self.layers.append((activation, sums))
        self.n_units += sums.size
        return np.arange(self.n_units - sums.size, self.n_units)

    def clamped(self, sums: Sums, low: np.ndarray, high: np.ndarray) -> Sums:
        """As z - relu(z - high) + relu(low - z), which within the bounds is z exactly."""
        z = self.add("linear", sums)
        signs = np.repeat([1.0, -1.0], sums.size)
        beyond = self.add(
            "relu", Sums.of((np.tile(z, 2), signs), (-1, -signs * np.append(high, low)))
        )
        return Sums.of((z, 1.0), (beyond[: sums.size], -1.0), (beyond[sums.size :], 1.0))

    def network(self, n_inputs: int) -> Network:
        sizes = [n_inputs, *(sums.size for _, sums in self.layers)]
        starts = np.cumsum([0, *sizes])
        sources = []
        for i, (_, sums) in enumerate(self.layers):
            earliest = sums.sources.min(where=sums.sources >= 0, initial=starts[i])
            sources.append(int(np.searchsorted(starts, earliest, "right")) - 1)
        size = (starts[1:-1] - starts[sources] + 1.0) @ sizes[1:]
        if size > MAX_PARAMETERS:
            raise ValueError(
                f"it would take {size:,.0f} parameters; the limit is {MAX_PARAMETERS:,}"
            )
        *hidden, output = (activation for activation, _ in self.layers)
        net = Network(sizes, hidden, output, shortcuts=sources)
        net.cut(slice(None))
        groups = [group for group in net.structure.groups if group.kind == "weights"]
        for (_, sums), group, source in zip(self.layers, groups, sources, strict=True):
            rows = np.where(sums.sources < 0, group.shape[0], sums.sources - starts[source])
            places = group.start + rows * sums.size + sums.targets  # the biases follow the weights
            np.add.at(net.parameters, places, sums.weights.astype(net.dtype))
            net.mask[places] = True
        checks.finite("the list of its weights", net.parameters, net.dtype)
        return net


def _convert(file: FannFile, scaling: bool) -> Network:
    n_inputs = file.sizes[0] - 1
    starts = np.cumsum([0, *file.sizes])
    scalings = file.scalings if scaling else None
    _check_wiring(file, starts)
    builder = _Builder(n_inputs)
    units = np.full(starts[-1], -1)  # our unit for each neuron; one with no inputs is a constant 1
    units[:n_inputs] = range(n_inputs)
    gains = np.ones(starts[-1])  # a neuron gives its unit's output × gain + shift
    shifts = np.zeros(starts[-1])
    if scalings:
        gains[:n_inputs], shifts[:n_inputs] = scalings[0]
    reach = np.where(np.arange(starts[-1]) < n_inputs, np.inf, 1)  # the most that each can give

    def of_units(sums: Sums) -> Sums:
        """From sums of FANN's neurons to sums of our units."""
        offsets = sums.totals(sums.weights * shifts[sums.sources])
        weights = sums.weights * gains[sums.sources]
        sums = sums._replace(sources=units[sums.sources], weights=weights)
        return sums.plus(offsets) if offsets.any() else sums

    first_connections = np.cumsum([0, *file.fan_ins])
    for start, stop in zip(starts[1:-1], starts[2:], strict=True):
        neurons = start + np.flatnonzero(file.fan_ins[start:stop])
        for code in dict.fromkeys(file.activations[neurons].tolist()):
            if code >= len(ACTIVATIONS):
                raise ValueError(f"it has the unknown activation {code}")
            activation = list(ACTIVATIONS.values())[code]
            alike = neurons[file.activations[neurons] == code]
            steepness = file.steepnesses[alike]
            sums = _sums(file, alike, first_connections).times(steepness)
            terms = np.nan_to_num(abs(sums.weights) * reach[sums.sources], posinf=np.inf)
            most = sums.totals(terms)
            sums = of_units(sums)
            limit = np.minimum(CLAMP / steepness, 1e30)
            low = np.maximum(-limit, activation.bounds[0])
            high = np.minimum(limit, activation.bounds[1])
            if (np.minimum(-low, high) < np.minimum(most, activation.flat_beyond)).any():
                sums = builder.clamped(sums, low, high)
            sums = sums._replace(weights=sums.weights * activation.factor)
            units[alike] = builder.add(activation.ours, sums)
            gains[alike] = activation.gain
            shifts[alike] = activation.shift
            reach[alike] = np.minimum(most, high) if activation.ours in UNBOUNDED else 1
    outputs = np.arange(starts[-2], starts[-1] - (not file.shortcuts))
    name, last = builder.layers[-1]
    in_order = np.array_equal(units[outputs], range(builder.n_units - last.size, builder.n_units))
    if not in_order or (gains[outputs] != 1).any() or (scalings and name != "linear"):
        builder.add("linear", of_units(Sums.of((outputs, 1.0))))
    if scalings:
        gain, shift = scalings[1]
        builder.layers[-1] = "linear", builder.layers[-1][1].times(gain).plus(shift)
    return builder.network(n_inputs)


def _check_wiring(file: FannFile, starts: np.ndarray) -> None:
    layers = np.repeat(range(len(file.sizes)), file.sizes)
    targets = np.repeat(range(len(layers)), file.fan_ins)
    if (late := file.sources >= starts[layers[targets]]).any():
        raise ValueError(
            f"neuron {targets[late][0]} reads neuron {file.sources[late][0]}, "
            "which is not in an earlier layer"
        )
    if not file.fan_ins[starts[-2] :].any() or (
        file.fan_ins[starts[1:] - 1].any() and not file.shortcuts
    ):
        raise ValueError("its outputs have no inputs, or a bias neuron has some")
    if (bad := (file.steepnesses < 0) & (file.fan_ins > 0)).any():
        raise ValueError(f"neuron {bad.argmax()} has a negative steepness")


def _sums(file: FannFile, neurons: np.ndarray, first_connections: np.ndarray) -> Sums:
    """With FANN's numbers for the sources."""
    which = np.concatenate(
        [np.arange(first_connections[n], first_connections[n + 1]) for n in neurons]
    )
    targets = np.repeat(range(len(neurons)), file.fan_ins[neurons])
    return Sums(file.sources[which], targets, file.weights[which], len(neurons))
