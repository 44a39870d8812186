"""A network's numbers and its forward pass: all that the engine needs of a `Network`."""

import operator
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from neurolet import checks
from neurolet.kernels.layout import Net
from neurolet.network.inputs import Features, InputStage, check_inputs
from neurolet.network.memory import allocate
from neurolet.network.prediction import run_forward
from neurolet.network.structure import LOOKUPS, Structure

Index = int | slice | list[int] | np.ndarray  # into a network's parameters
Names = Sequence[str] | Mapping[str, str]  # the inputs', every unit's, or new names by the old


class Views(tuple[np.ndarray, ...]):
    """Parts of one flat array. `views[0] = w` and `views[0] -= step` write into it."""

    def __setitem__(self, index: int, values: ArrayLike) -> None:
        self[operator.index(index)][...] = values


class BaseNetwork:
    """A structure with its parameters, which start at zero."""

    def __init__(self, structure: Structure, dtype: DTypeLike) -> None:
        self.structure = structure
        storage = allocate(structure.size, checks.precision("dtype", dtype))
        self.compiled = Net(storage, structure.layer_records, structure.lookup_records)
        self.mask = np.ones(structure.size, bool)
        self.directions: np.ndarray | None = None  # see monotonic.py
        self._names: tuple[str, ...] | None = None

    @property
    def names(self) -> tuple[str, ...]:
        """Every unit's name, inputs first: by default x1..., h1... and y or y1...

        Set it to a list for the inputs, a list for all units, or a dict such as {"h1": "AND"}.
        """
        if self._names:
            return self._names
        sizes = self.sizes
        counts = {"x": sizes[0], "h": self.n_hidden, "y": sizes[-1]}
        names = [f"{letter}{i + 1}" for letter, count in counts.items() for i in range(count)]
        return (*names[:-1], "y") if sizes[-1] == 1 else tuple(names)

    @names.setter
    def names(self, names: Names) -> None:
        given = renamed(self, names)
        if len(set(given)) < len(given):
            raise ValueError(f"two units are named {Counter(given).most_common(1)[0][0]!r}")
        self._names = given

    def views(self, kind: str, flat: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
        """Divide an array by layers.

        Args:
            kind: "weights", "biases", "gains", "curve", "category" or "sparse".
            flat: An array laid out like `parameters`, which is the default.

        Returns:
            A writable view for each layer or table of that kind.
        """
        flat = self.parameters if flat is None else flat
        return Views(group.of(flat) for group in self.structure.groups if group.kind == kind)

    @property
    def parameters(self) -> np.ndarray:
        """Every number in one flat array. `weights`, `biases`, `gains` and `tables` are views."""
        return self.compiled.parameters[: len(self.mask)]

    @property
    def weights(self) -> tuple[np.ndarray, ...]:
        """Each layer's (fan_in, fan_out) matrix."""
        return self.views("weights")

    @property
    def biases(self) -> tuple[np.ndarray, ...]:
        """Each layer's (fan_out,) vector."""
        return self.views("biases")

    @property
    def gains(self) -> dict[int, np.ndarray]:
        """The gains of the layers that have them, by layer; 0 is a scaled input stage."""
        groups = self.structure.groups
        return {group.layer: group.of(self.parameters) for group in groups if group.kind == "gains"}

    @property
    def tables(self) -> tuple[np.ndarray, ...]:
        """The input stage's curves, category embeddings and sparse embedding, in that order."""
        return tuple(table for kind in LOOKUPS for table in self.views(kind))

    @property
    def stage(self) -> InputStage:
        """The input stage, which for plain inputs has only `dense`."""
        return self.structure.stage

    @property
    def sizes(self) -> tuple[int, ...]:
        """The units in each layer, inputs first."""
        return self.structure.sizes

    @property
    def activations(self) -> tuple[str, ...]:
        """Each layer's activation, the output's last."""
        return self.structure.activations

    @property
    def output(self) -> str:
        """The last layer's activation."""
        return self.activations[-1]

    @property
    def dtype(self) -> np.dtype:
        """The precision of the parameters and of all arithmetic."""
        return self.compiled.parameters.dtype

    @property
    def n_parameters(self) -> int:
        """The count of learned numbers, less those that are cut."""
        return int(np.count_nonzero(self.mask))

    @property
    def n_weights(self) -> int:
        """The count of weights that are not cut."""
        return sum(int(np.count_nonzero(mask)) for mask in self.views("weights", self.mask))

    @property
    def n_biases(self) -> int:
        """The count of biases that are not cut."""
        return sum(int(np.count_nonzero(mask)) for mask in self.views("biases", self.mask))

    @property
    def n_hidden(self) -> int:
        """The count of hidden units."""
        return sum(self.sizes[1:-1])

    def cut(self, which: Index) -> None:
        """Remove `parameters[which]`, for an index or a mask. They stay zero in training."""
        self.mask[which] = False
        self.parameters[which] = 0

    def predict(self, X: Features, *, raw: bool = False, n_jobs: int | None = None) -> np.ndarray:
        """Run the network forwards.

        Args:
            X: (rows, inputs), dense or sparse; one row (inputs,); or `Inputs`.
            raw: Give the last layer's sums (the logits), before its activation.
            n_jobs: The most threads to use; by default, one a core.

        Returns:
            (rows, outputs).
        """
        return self._forward(X, self.structure.first_units[-2], raw, n_jobs)

    def units(self, X: Features, *, n_jobs: int | None = None) -> np.ndarray:
        """Return every unit's output, inputs first: (rows, units).

        `X` and `n_jobs` are as in `predict`.
        """
        return self._forward(X, 0, False, n_jobs)

    def _forward(self, X: Features, first_unit: int, raw: bool, n_jobs: int | None) -> np.ndarray:
        rows, n_rows = check_inputs(X, self.stage, self.dtype)
        return run_forward(
            self.compiled, self.structure, rows, n_rows, first_unit, bool(raw), n_jobs
        )


def renamed(net: BaseNetwork, names: Names | None) -> tuple[str, ...]:
    """Every unit's name, with `names` in place of the network's own."""
    own = net.names
    if names is None:
        return own
    if isinstance(names, Mapping):
        for unknown in names.keys() - set(own):
            raise ValueError(f"there is no unit {unknown!r} among {own[0]!r} to {own[-1]!r}")
        return tuple(str(names.get(name, name)) for name in own)
    if isinstance(names, str) or len(names) not in (net.sizes[0], len(own)):
        raise ValueError(
            f"names must list the network's {net.sizes[0]} inputs or all its {len(own)} units, "
            f"or be a dict such as {{'y': 'price'}}, not {names!r}"
        )
    return (*map(str, names), *own[len(names) :])
