"""The one network type."""

import copy
from collections.abc import Sequence
from dataclasses import fields
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from neurolet import checks
from neurolet.network import description, display
from neurolet.network.base import BaseNetwork, Names
from neurolet.network.derivatives import input_jacobian
from neurolet.network.inputs import Features, InputStage
from neurolet.network.losses import LossLike
from neurolet.network.recording import Recording
from neurolet.network.structure import SYNONYMS, Structure
from neurolet.network.trace import Trace, trace


class Network(BaseNetwork):
    """A feedforward network whose every number can be read and set.

    Args:
        sizes: Units in each layer, inputs first. The first may be an `InputStage`.
        activation: For the hidden layers: one name, or one for each.
        output: The last layer's activation.
        bias: Whether units have biases: one flag, or one for each layer after the inputs.
        shortcuts: True makes each layer read all the layers before it. A list gives, for each layer
            after the inputs, the earliest layer that it reads (0 is the inputs).
        dtype: "float32" or "float64".
        names: For the units, in any form that the attribute `names` takes.
        random_state: Seeds the first weights.

    Attributes:
        mask: False where a parameter has been cut, (parameters,).
        directions: None, or -1, 0 or 1 for each unit of a network that training keeps monotonic.
        metadata: A dict of your own, saved with the network.
        training_state: What `train(resume=True)` goes on from; also saved.
        recording: The snapshots that `record=True` kept, or None. They are not saved or copied.
    """

    recording: Recording | None = None

    def __init__(
        self,
        sizes: Sequence[Any],
        activation: str | Sequence[str] = "relu",
        output: str = "linear",
        *,
        bias: bool | Sequence[bool] = True,
        shortcuts: bool | Sequence[int] = False,
        dtype: DTypeLike = "float32",
        names: Names | None = None,
        random_state: checks.RandomState = None,
    ) -> None:
        if np.ndim(sizes) != 1 or len(sizes) < 2:
            raise ValueError(f"sizes must list at least the inputs and the outputs, not {sizes!r}")
        stage = sizes[0] if isinstance(sizes[0], InputStage) else InputStage(sizes[0])
        n_layers = len(sizes) - 1
        activations = [*_for_each("activation", activation, n_layers - 1), output]
        if isinstance(shortcuts, bool):
            shortcuts = [0] * n_layers if shortcuts else range(n_layers)
        sources = _for_each("shortcuts", shortcuts, n_layers)
        structure = Structure(
            stage,
            (stage.width, *(checks.whole("a layer's size", size) for size in sizes[1:])),
            tuple(SYNONYMS.get(name, name) for name in activations),
            tuple(checks.whole("shortcuts", source, 0) for source in sources),
        )
        super().__init__(structure, dtype)
        self.metadata: dict[str, Any] = {}
        self.training_state: dict[str, Any] = {}
        self._initialise(checks.generator(random_state))
        has_bias = _for_each("bias", bias, n_layers)
        for biases, wanted in zip(self.views("biases", self.mask), has_bias, strict=True):
            biases[...] = wanted
        self.cut(~self.mask)
        if names is not None:
            self.names = names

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

    def trace(self, x: Features, target: ArrayLike | None = None, loss: LossLike = None) -> Trace:
        """Run forwards and backwards, and keep every number.

        Args:
            x: One row (inputs,), or several (rows, inputs).
            target: Their targets. Without them there are no deltas or gradients.
            loss: As for `train`.

        Returns:
            A `Trace`, which prints as a table.
        """
        return trace(self, x, target, loss)

    def jacobian(self, X: Features, *, raw: bool = False) -> np.ndarray:
        """Differentiate the outputs by the inputs.

        Args:
            X: (rows, inputs), or `Inputs`, whose dense columns, curve positions and sparse columns
                count as inputs in that order.
            raw: Differentiate the last layer's sums, before its activation.

        Returns:
            (rows, outputs, inputs).
        """
        return input_jacobian(self, X, raw)

    def summary(self) -> str:
        """A table of the layers, with their counts of weights, biases and parameters."""
        return description.summary(self)

    def equations(self, names: Names | None = None, digits: int = 4) -> str:
        """Write out a network of up to 1,000 parameters.

        Args:
            names: In place of the units' own, in any form that the attribute `names` takes.
            digits: Significant digits in each number.

        Returns:
            One line of text for each unit.
        """
        return description.equations(self, names, digits)

    def copy(self, dtype: DTypeLike | None = None) -> Self:
        """Return an independent copy, in the precision `dtype` if one is given."""
        parameters = checks.finite("the list of parameters", self.parameters, dtype or self.dtype)
        net = type(self).__new__(type(self))
        net._restore(self.structure, self.to_data() | {"parameters": parameters})
        return net

    def to_data(self) -> dict[str, Any]:
        """Everything about the network, as dicts, lists, numbers, text and arrays."""
        return {
            "stage": {field.name: getattr(self.stage, field.name) for field in fields(self.stage)},
            "sizes": list(self.sizes[1:]),
            "activations": list(self.activations),
            "sources": list(self.structure.sources),
            "parameters": self.parameters,
            "mask": None if self.mask.all() else self.mask,
            **({"names": list(self._names)} if self._names else {}),
            "directions": self.directions,
            "metadata": self.metadata,
            "training_state": self.training_state,
        }

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        """Return the network whose `to_data` gave `data`. ValueError if its parts do not fit."""
        net = cls.__new__(cls)
        net.__setstate__(data)
        checks.finite("the list of parameters", net.parameters, net.dtype)
        return net

    def __getstate__(self) -> dict[str, Any]:
        return self.to_data()  # pickling the arrays as they are would lose their alignment

    def __setstate__(self, data: dict[str, Any]) -> None:
        stage = InputStage(**data["stage"])
        sizes = tuple(data["sizes"])
        activations = tuple(data["activations"])
        sources = tuple(data["sources"])
        if not len(sizes) == len(activations) == len(sources) > 0:
            raise ValueError("the layers' sizes, activations and sources differ in number")
        self._restore(Structure(stage, (stage.width, *sizes), activations, sources), data)

    def _restore(self, structure: Structure, data: dict[str, Any]) -> None:
        parameters = data["parameters"]
        mask = data["mask"]
        for array in (parameters, parameters if mask is None else mask):
            if array.shape != (structure.size,):
                raise ValueError(f"the layers need {structure.size} parameters, not {array.shape}")
        super().__init__(structure, parameters.dtype)
        self.parameters[:] = parameters
        self.mask[:] = True if mask is None else mask
        if "names" in data:
            self.names = data["names"]
        if (directions := data.get("directions")) is not None:
            if np.shape(directions) != (structure.n_units,):
                raise ValueError(f"the layers need {structure.n_units} directions")
            self.directions = np.sign(directions).astype(np.int8)
        self.metadata = copy.deepcopy(dict(data["metadata"]))
        self.training_state = copy.deepcopy(dict(data["training_state"]))

    def __repr__(self) -> str:
        return description.headline(self)

    def _repr_html_(self) -> str:
        return display.as_html(self)

    __str__ = summary


def _for_each(name: str, value: Any, count: int) -> list:
    if np.ndim(value) == 0:
        return [value] * count
    if len(value) != count:
        raise ValueError(f"{name} has {len(value)} entries, but this network needs {count}")
    return list(value)
