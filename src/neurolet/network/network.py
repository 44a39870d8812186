"""The one network type."""

import copy
import operator
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import DTypeLike

from neurolet import checks
from neurolet.kernels.layout import Net
from neurolet.network import description
from neurolet.network.inputs import InputStage, check_inputs
from neurolet.network.losses import Loss
from neurolet.network.memory import allocate
from neurolet.network.prediction import run_forward
from neurolet.network.structure import LOOKUPS, SYNONYMS, Structure

if TYPE_CHECKING:
    from neurolet.network.trace import Trace


class Views(tuple[np.ndarray, ...]):
    """Parts of one flat array. `views[0] = w` and `views[0] -= step` write into it."""

    def __setitem__(self, index: int, values: Any) -> None:
        self[operator.index(index)][...] = values


class Network:
    """A feedforward network whose every number can be read and set.

    sizes: units in each layer, inputs first. The first may be an `InputStage`.
    activation: for the hidden layers: one name, or one for each.
    output: the last layer's activation.
    bias: whether units have biases: one answer, or one for each layer after the inputs.
    shortcuts: True makes each layer read all the layers before it. A list gives, for each layer
        after the inputs, the earliest layer that it reads (0 is the inputs).

    All parameters lie in the flat array `parameters`; `weights`, `biases`, `gains` and `tables`
    are views of it. `mask` is False where a parameter has been cut. `metadata` is yours, and is
    saved with the network, as is `training_state`.
    """

    def __init__(
        self,
        sizes: Sequence[Any],
        activation: str | Sequence[str] = "relu",
        output: str = "linear",
        *,
        bias: bool | Sequence[bool] = True,
        shortcuts: bool | Sequence[int] = False,
        dtype: DTypeLike = "float32",
        random_state: checks.RandomState = None,
    ) -> None:
        if np.ndim(sizes) != 1 or len(sizes) < 2:
            raise ValueError(f"sizes must list at least the inputs and the outputs, not {sizes!r}")
        stage = sizes[0] if isinstance(sizes[0], InputStage) else InputStage(sizes[0])
        n_layers = len(sizes) - 1
        names = [*_for_each("activation", activation, n_layers - 1), output]
        if isinstance(shortcuts, bool):
            shortcuts = [0] * n_layers if shortcuts else range(n_layers)
        structure = Structure(
            stage,
            (stage.width, *(checks.whole("a layer's size", size) for size in sizes[1:])),
            tuple(SYNONYMS.get(name, name) for name in names),
            tuple(
                checks.whole("shortcuts", s, 0) for s in _for_each("shortcuts", shortcuts, n_layers)
            ),
        )
        self._allocate(structure, dtype)
        self._initialise(checks.generator(random_state))
        for biases, wanted in zip(
            self.views("biases", self.mask), _for_each("bias", bias, n_layers), strict=True
        ):
            biases[...] = wanted
        self.cut(~self.mask)

    def _allocate(self, structure: Structure, dtype: DTypeLike) -> None:
        self.structure = structure
        storage = allocate(structure.size, checks.precision("dtype", dtype))
        self.compiled = Net(storage, structure.layer_records, structure.lookup_records)
        self.mask = np.ones(structure.size, bool)
        self.metadata: dict[str, Any] = {}
        self.training_state: dict[str, Any] = {}

    def _initialise(self, random: np.random.Generator) -> None:
        """He's spread for units like ReLU, Glorot's for the rest; curves start flat."""
        for weights, biases, name in zip(self.weights, self.biases, self.activations, strict=True):
            fan_in, fan_out = weights.shape
            bound = np.sqrt(6 / (fan_in if "lu" in name else fan_in + fan_out))
            weights[...] = random.uniform(-bound, bound, weights.shape)
            biases[...] = random.uniform(-1, 1, fan_out) / np.sqrt(fan_in)
        for gains in self.views("gains"):
            gains[...] = 1
        for table in self.views("category"):
            table[...] = random.normal(size=table.shape)
        for table in self.views("sparse"):
            table[...] = random.normal(size=table.shape) / np.sqrt(len(table))

    def views(self, kind: str, flat: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
        """The "weights", "biases", "gains"... of any array laid out like `parameters`."""
        flat = self.parameters if flat is None else flat
        return Views(group.of(flat) for group in self.structure.groups if group.kind == kind)

    @property
    def parameters(self) -> np.ndarray:
        return self.compiled.parameters[: len(self.mask)]

    @property
    def weights(self) -> tuple[np.ndarray, ...]:
        """Each layer's (fan_in, fan_out) matrix."""
        return self.views("weights")

    @property
    def biases(self) -> tuple[np.ndarray, ...]:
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
        return self.structure.stage

    @property
    def sizes(self) -> tuple[int, ...]:
        return self.structure.sizes

    @property
    def activations(self) -> tuple[str, ...]:
        """Each layer's activation, the output's last."""
        return self.structure.activations

    @property
    def output(self) -> str:
        return self.activations[-1]

    @property
    def dtype(self) -> np.dtype:
        return self.compiled.parameters.dtype

    @property
    def n_parameters(self) -> int:
        return int(np.count_nonzero(self.mask))

    @property
    def n_weights(self) -> int:
        return sum(int(np.count_nonzero(mask)) for mask in self.views("weights", self.mask))

    @property
    def n_biases(self) -> int:
        return sum(int(np.count_nonzero(mask)) for mask in self.views("biases", self.mask))

    @property
    def n_hidden(self) -> int:
        return sum(self.sizes[1:-1])

    def cut(self, which: Any) -> None:
        """Remove parameters, given as an index into `parameters`. They stay zero in training."""
        self.mask[which] = False
        self.parameters[which] = 0

    def predict(self, X: Any, *, raw: bool = False, n_jobs: int | None = None) -> np.ndarray:
        """The outputs, (rows, outputs). With `raw`, the last layer's sums before its activation."""
        return self._forward(X, self.structure.first_units[-2], raw, n_jobs)

    def units(self, X: Any, *, n_jobs: int | None = None) -> np.ndarray:
        """Every unit's output side by side, the inputs first: (rows, units)."""
        return self._forward(X, 0, False, n_jobs)

    def _forward(self, X: Any, first_unit: int, raw: bool, n_jobs: int | None) -> np.ndarray:
        rows, n_rows = check_inputs(X, self.stage, self.dtype)
        return run_forward(
            self.compiled, self.structure, rows, n_rows, first_unit, bool(raw), n_jobs
        )

    def trace(self, x: Any, target: Any = None, loss: str | Loss | None = None) -> "Trace":
        """Every unit's sum and output for a row or rows; with a target, deltas and gradients."""
        from neurolet.network.trace import trace  # which imports this module

        return trace(self, x, target, loss)

    def jacobian(self, X: Any, *, raw: bool = False) -> np.ndarray:
        """∂output/∂input, (rows, outputs, inputs). With `raw`, of the last layer's sums.

        An input stage's inputs are its dense columns, curve positions and sparse columns, in turn.
        """
        from neurolet.network.derivatives import input_jacobian  # which imports this module

        return input_jacobian(self, X, raw)

    def summary(self) -> str:
        """A table of the layers, with their counts of weights, biases and parameters."""
        return description.summary(self)

    def equations(self, names: Sequence[str] | None = None, digits: int = 4) -> str:
        """A small network as one equation a unit. `names` are the inputs'."""
        return description.equations(self, names, digits)

    def copy(self, dtype: DTypeLike | None = None) -> Self:
        data = self.to_data()
        return self.from_data({**data, "parameters": self.parameters.astype(dtype or self.dtype)})

    def to_data(self) -> dict[str, Any]:
        """Everything about the network, as dicts, lists, numbers, text and arrays."""
        return {
            "stage": asdict(self.stage),
            "sizes": list(self.sizes[1:]),
            "activations": list(self.activations),
            "sources": list(self.structure.sources),
            "parameters": self.parameters,
            "mask": None if self.mask.all() else self.mask,
            "metadata": self.metadata,
            "training_state": self.training_state,
        }

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        """The inverse of `to_data`. Raises ValueError if the parts do not fit together."""
        net = cls.__new__(cls)
        net.__setstate__(data)
        checks.finite("the list of parameters", net.parameters, net.dtype)
        return net

    def __getstate__(self) -> dict[str, Any]:
        return self.to_data()  # pickling the arrays as they are would lose their alignment

    def __setstate__(self, data: dict[str, Any]) -> None:
        stage = InputStage(**data["stage"])
        parameters = data["parameters"]
        mask = data["mask"]
        sizes, activations, sources = (
            tuple(data[key]) for key in ("sizes", "activations", "sources")
        )
        if not len(sizes) == len(activations) == len(sources) > 0:
            raise ValueError("the layers' sizes, activations and sources differ in number")
        structure = Structure(stage, (stage.width, *sizes), activations, sources)
        for array in (parameters, parameters if mask is None else mask):
            if array.shape != (structure.size,):
                raise ValueError(f"the layers need {structure.size} parameters, not {array.shape}")
        self._allocate(structure, parameters.dtype)
        self.parameters[:] = parameters
        self.mask[:] = True if mask is None else mask
        self.metadata = copy.deepcopy(dict(data["metadata"]))
        self.training_state = copy.deepcopy(dict(data["training_state"]))

    def __repr__(self) -> str:
        return description.headline(self)

    __str__ = summary


def _for_each(name: str, value: Any, count: int) -> list[Any]:
    if np.ndim(value) == 0:
        return [value] * count
    if len(value) != count:
        raise ValueError(f"{name} has {len(value)} entries, but this network needs {count}")
    return list(value)
