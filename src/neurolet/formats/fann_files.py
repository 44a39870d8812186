"""The text of FANN's network and data files. Nothing is sized by a count that the file claims."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from neurolet.files import PathLike

VERSIONS = ("FANN_FLO_2.0", "FANN_FLO_2.1")
NEURONS = "neurons (num_inputs, activation_function, activation_steepness)"
CONNECTIONS = "connections (connected_to_neuron, weight)"
LARGEST = float(np.finfo(np.float32).max)


class Scaling(NamedTuple):
    """value × gain + shift."""

    gain: np.ndarray
    shift: np.ndarray


class FannFile(NamedTuple):
    """Neurons are numbered through all the layers, bias neurons included."""

    sizes: list[int]  # with bias neurons
    shortcuts: bool
    fan_ins: np.ndarray  # for each neuron; 0 for inputs and bias neurons
    activations: np.ndarray
    steepnesses: np.ndarray
    sources: np.ndarray  # for each connection, in the order of the neurons that they feed
    weights: np.ndarray
    scalings: tuple[Scaling, Scaling] | None  # from the user's inputs, and to the user's outputs


def read_fann_data(path: PathLike) -> tuple[np.ndarray, np.ndarray]:
    """Read the FANN `.train` file at `path`. Returns X (rows, inputs) and y (rows, outputs)."""
    try:
        numbers = _numbers("it", Path(path).read_text("latin-1"))
        if len(numbers) < 3:
            raise ValueError("it must start with the counts of patterns, inputs and outputs")
        n_rows, n_inputs, n_outputs = _whole("its first line", numbers[:3], least=1).tolist()
        if len(numbers) - 3 != n_rows * (n_inputs + n_outputs):
            raise ValueError(
                f"it promises {n_rows} patterns of {n_inputs} + {n_outputs} numbers, "
                f"but has {len(numbers) - 3} numbers"
            )
    except ValueError as error:
        raise ValueError(f"cannot read {path} as FANN data: {error}") from None
    table = numbers[3:].reshape(n_rows, -1)
    return table[:, :n_inputs].copy(), table[:, n_inputs:].copy()


def parse_network(text: str) -> FannFile:
    version, _, rest = text.partition("\n")
    if (version := version.strip()) not in VERSIONS:
        hint = "; save it with fann_save, not fann_save_to_fixed" * version.startswith("FANN_FIX")
        raise ValueError(f"its version is {version[:40]!r}, not {' or '.join(VERSIONS)}{hint}")
    entries = _Entries(rest)
    shortcuts = entries.flag("network_type")
    sizes = _whole("layer_sizes", entries.numbers("layer_sizes"), least=2 - shortcuts).tolist()
    if len(sizes) < 2 or sizes[0] < 2 or entries.numbers("num_layers", 1)[0] != len(sizes):
        raise ValueError("layer_sizes must have num_layers entries, at least two, and an input")
    fan_ins, activations, steepnesses = entries.tuples(NEURONS, sum(sizes), 3)
    fan_ins = _whole("a neuron's number of inputs", fan_ins)
    sources, weights = entries.tuples(CONNECTIONS, int(fan_ins.sum()), 2)
    scalings = None
    if "scale_included" in entries.texts and entries.flag("scale_included"):
        scalings = (
            entries.scaling("in", sizes[0] - 1),
            entries.scaling("out", sizes[-1] - (not shortcuts)),
        )
    activations = _whole("an activation", activations)
    sources = _whole("a connection's source", sources)
    return FannFile(sizes, shortcuts, fan_ins, activations, steepnesses, sources, weights, scalings)


class _Entries:
    def __init__(self, text: str) -> None:
        lines = (line.partition("=") for line in text.split("\n"))
        self.texts = {key.strip(): value for key, _, value in lines}

    def text(self, key: str) -> str:
        if key not in self.texts:
            raise ValueError(f"it has no line {key!r}")
        return self.texts[key]

    def numbers(self, key: str, count: int | None = None) -> np.ndarray:
        numbers = _numbers(key, self.text(key))
        if count not in (None, len(numbers)):
            raise ValueError(f"{key} has {len(numbers)} numbers, not {count}")
        return numbers

    def flag(self, key: str) -> bool:
        if (value := self.numbers(key, 1)[0]) not in (0, 1):
            raise ValueError(f"{key} is {value:g}, not 0 or 1")
        return bool(value)

    def tuples(self, key: str, count: int, width: int) -> np.ndarray:
        """(width, count), from "(a, b) (a, b) "."""
        text = self.text(key)
        name = key.split()[0]
        numbers = _numbers(name, text.replace("(", " ").replace(")", " ").replace(", ", " "))
        if len(numbers) != count * width or not text.count("(") == text.count(")") == count:
            raise ValueError(
                f"its list of {name} is cut short or damaged: it needs {count} whole entries"
            )
        return numbers.reshape(count, width).T

    def scaling(self, side: str, count: int) -> Scaling:
        keys = (f"scale_{name}_{side}" for name in ("mean", "deviation", "new_min", "factor"))
        mean, deviation, new_min, factor = (self.numbers(key, count) for key in keys)
        if side == "in":
            deviation[deviation == 0] = 1  # a constant input, as FANN has treated it since 2018
            return Scaling(factor / deviation, (1 - mean / deviation) * factor + new_min)
        if not factor.all():
            raise ValueError("the scaling of its outputs has a factor of 0")
        return Scaling(deviation / factor, mean - deviation * (1 + new_min / factor))


def _numbers(name: str, text: str) -> np.ndarray:
    if not text or text.isspace():
        return np.empty(0)
    try:
        numbers = np.loadtxt([text.replace("\n", " ").replace("\r", " ")], comments=None, ndmin=1)
    except ValueError as error:
        problem = str(error).partition(" at row")[0][:80]
        raise ValueError(f"{name} has something that is not a number ({problem})") from None
    if not (sound := abs(numbers) <= LARGEST).all():
        raise ValueError(f"{name} has the value {numbers[sound.argmin()]}")
    return numbers


def _whole(name: str, numbers: np.ndarray, least: int = 0) -> np.ndarray:
    if (bad := (numbers != np.floor(numbers)) | (numbers < least) | (numbers >= 2**31)).any():
        raise ValueError(f"{name} has {numbers[bad][0]:g}, not a whole number of at least {least}")
    return numbers.astype(np.int64)
