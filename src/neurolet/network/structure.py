"""A network's shape, and where each of its parameters lies in one flat array."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from neurolet import checks
from neurolet.kernels import layout
from neurolet.network.inputs import InputStage

MAX_PARAMETERS = 1_000_000_000
MAX_UNITS = 1_000_000
HIDDEN = {
    "linear": layout.LINEAR,
    "relu": layout.RELU,
    "leaky_relu": layout.LEAKY_RELU,
    "sigmoid": layout.SIGMOID,
    "tanh": layout.TANH,
    "silu": layout.SILU,
    "gained_silu": layout.GAINED_SILU,  # z + gain × (silu(z) - z), with a learned gain a unit
    "step": layout.STEP,
    "sign": layout.SIGN,
    "exp": layout.EXP,
    "stepwise_sigmoid": layout.STEPWISE_SIGMOID,
    "stepwise_tanh": layout.STEPWISE_TANH,
    "gaussian": layout.GAUSSIAN,  # exp(-z²)
    "square": layout.SQUARE,
    "sine": layout.SINE,
    "cosine": layout.COSINE,
    "softsign": layout.SOFTSIGN,  # z / (1 + |z|)
}
OUTPUT = {**{k: v for k, v in HIDDEN.items() if k != "gained_silu"}, "softmax": layout.SOFTMAX}
RANGES = {  # of the activations whose outputs are bounded
    **dict.fromkeys(["sigmoid", "stepwise_sigmoid", "gaussian"], (0, 1)),
    **dict.fromkeys(["tanh", "stepwise_tanh", "sine", "cosine", "softsign"], (-1, 1)),
    **dict.fromkeys(["relu", "exp", "square"], (0, math.inf)),
    "silu": (-0.2785, math.inf),
}
SYNONYMS = {"identity": "linear", "logistic": "sigmoid"}  # scikit-learn's names
LOOKUPS = {"curve": layout.CURVE, "category": layout.CATEGORY, "sparse": layout.SPARSE}


class Group(NamedTuple):
    """A run of parameters: a layer's "weights", "biases" or "gains", or a look-up's table."""

    kind: str
    layer: int  # 0 for the input stage, 1 for the first layer with weights
    start: int
    shape: tuple[int, ...]

    @property
    def stop(self) -> int:
        return self.start + math.prod(self.shape)

    def of(self, flat: np.ndarray) -> np.ndarray:
        return flat[self.start : self.stop].reshape(self.shape)


@dataclass(frozen=True)
class Structure:
    """Layer i + 1 has `sizes[i + 1]` units with `activations[i]`; it reads `sources[i]` to i."""

    stage: InputStage
    sizes: tuple[int, ...]
    activations: tuple[str, ...]
    sources: tuple[int, ...]

    def __post_init__(self) -> None:
        for size in self.sizes:
            checks.whole("a layer's size", size)
        for name in self.activations[:-1]:
            checks.one_of("activation", name, HIDDEN)
        checks.one_of("output", self.activations[-1], OUTPUT)
        if self.activations[-1] == "softmax" and self.sizes[-1] < 2:
            raise ValueError('a softmax output needs at least 2 units; for one, use "sigmoid"')
        for i, source in enumerate(self.sources):
            if checks.whole("a shortcut's source", source, 0) > i:
                raise ValueError(
                    f"layer {i + 1} cannot read from layer {source}, which is not before it"
                )
        if self.size > MAX_PARAMETERS or self.n_units > MAX_UNITS:
            raise ValueError(
                f"this network would have {self.size:,} parameters and {self.n_units:,} units; "
                f"the limits are {MAX_PARAMETERS:,} and {MAX_UNITS:,}"
            )

    @cached_property
    def first_units(self) -> list[int]:
        """Where each layer starts when all units lie side by side, and where the last ends."""
        return [0, *accumulate(self.sizes)]

    @property
    def n_units(self) -> int:
        return self.first_units[-1]

    @property
    def size(self) -> int:
        return self.groups[-1].stop

    @property
    def has_shortcuts(self) -> bool:
        return self.sources != tuple(range(len(self.sources)))

    def units(self, layer: int) -> slice:
        """Where a layer (0 is the inputs) lies among all units."""
        return slice(*self.first_units[layer : layer + 2])

    def reads(self, index: int) -> slice:
        """The units that feed `weights[index]`."""
        return slice(self.first_units[self.sources[index]], self.first_units[index + 1])

    @cached_property
    def groups(self) -> list[Group]:
        groups: list[Group] = []

        def add(kind: str, layer: int, *shape: int) -> None:
            groups.append(Group(kind, layer, groups[-1].stop if groups else 0, shape))

        for kind, _, shape in self.stage.tables:
            add(kind, 0, *shape)
        if self.stage.scaled:
            add("gains", 0, self.sizes[0])
        for i, size in enumerate(self.sizes[1:]):
            add("weights", i + 1, self.reads(i).stop - self.reads(i).start, size)
            add("biases", i + 1, size)
            if self.activations[i] == "gained_silu":
                add("gains", i + 1, size)
        return groups

    @cached_property
    def layer_records(self) -> np.ndarray:
        records = np.zeros(len(self.sizes), layout.LAYER)
        records["n_units"] = self.sizes
        records["first_unit"] = self.first_units[:-1]
        records["column"] = [0, *accumulate(map(layout.padded, self.sizes[:-1]))]
        records["first_source"][1:] = [self.first_units[source] for source in self.sources]
        records["fan_in"] = records["first_unit"] - records["first_source"]
        records["activation"] = [layout.GAIN, *((HIDDEN | OUTPUT)[a] for a in self.activations)]
        records["gains"] = -1
        for group in self.groups:
            if group.kind in ("weights", "gains"):
                records[group.kind][group.layer] = group.start
        records["weights"][0] = max(records["gains"][0], 0)
        return records

    @cached_property
    def lookup_records(self) -> np.ndarray:
        records = []
        unit = self.stage.dense
        for (kind, source, shape), group in zip(self.stage.tables, self.groups, strict=False):
            records.append((LOOKUPS[kind], source, group.start, *shape, unit))
            unit += shape[1]
        return np.array(records, layout.LOOKUP)
