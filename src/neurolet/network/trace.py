"""One forward and backward pass, with every number kept."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from neurolet.kernels.layout import PIECE
from neurolet.network.base import BaseNetwork
from neurolet.network.description import table
from neurolet.network.engine import Engine
from neurolet.network.examples import Examples
from neurolet.network.inputs import Features
from neurolet.network.losses import LossLike

Layers = tuple[np.ndarray, ...]
ROWS_SHOWN = 16


@dataclass(frozen=True, repr=False, eq=False)
class Trace:
    """One pass through a network. Each tuple has an entry for each layer after the inputs.

    Attributes:
        names: Every unit's name, inputs first.
        inputs: (inputs,) for a lone row, else (rows, inputs).
        sums: Each layer's weighted sums: (units,) for a lone row, else (rows, units).
        outputs: Each layer's activations, shaped like its sums.
        loss: The mean over the rows. Without a target it is None, and the rest are empty.
        deltas: ∂(the row's loss)/∂(the unit's sum), shaped like the sums.
        weight_gradients: ∂loss/∂weights, shaped like `net.weights`.
        bias_gradients: ∂loss/∂biases, shaped like `net.biases`.
    """

    names: tuple[str, ...]
    inputs: np.ndarray
    sums: Layers
    outputs: Layers
    loss: float | None = None
    deltas: Layers = ()
    weight_gradients: Layers = ()
    bias_gradients: Layers = ()

    def __repr__(self) -> str:
        n_inputs = self.inputs.shape[-1]
        names = self.names
        kinds = {"sum": self.sums, "output": self.outputs}
        if self.deltas:
            kinds["delta"] = self.deltas
        values = np.stack([np.hstack(layers) for layers in kinds.values()], axis=-1)
        if self.inputs.ndim == 1:
            rows = [["unit", *kinds]]
            rows += [[n, *_text(v)] for n, v in zip(names[n_inputs:], values, strict=True)]
        else:
            rows = [[*names[:n_inputs], *(f"{n} {k}" for n in names[n_inputs:] for k in kinds)]]
            shown = zip(self.inputs[:ROWS_SHOWN], values, strict=False)
            rows += [_text([*inputs, *units.flat]) for inputs, units in shown]
        lines = [table(rows)]
        if self.inputs.ndim > 1 and len(values) > ROWS_SHOWN:
            lines.append(f"and {len(values) - ROWS_SHOWN:,} more rows")
        return "\n".join(lines if self.loss is None else [*lines, f"loss {self.loss:.6g}"])


def _text(values: Iterable[float]) -> list[str]:
    return [f"{value + 0:.4g}" for value in values]  # adding zero turns -0 into 0


def trace(net: BaseNetwork, x: Features, target: ArrayLike | None, loss: LossLike) -> Trace:
    structure = net.structure
    units = net.units(x)
    lone = len(units) == 1 and not hasattr(x, "_fields") and np.ndim(x) == 1

    def by_layer(values: np.ndarray) -> Layers:
        return tuple(np.split(values[0] if lone else values, structure.first_units[1:-1], axis=-1))

    sums = [
        units[:, structure.reads(i)] @ weights + net.biases[i]
        for i, weights in enumerate(net.weights)
    ]
    inputs, *outputs = by_layer(units)
    forward = Trace(net.names, inputs, tuple(z[0] if lone else z for z in sums), tuple(outputs))
    if target is None:
        return forward
    examples = Examples(net, x, target, loss)
    engine = Engine(net, len(units))
    pieces = np.split(np.arange(len(units)), range(PIECE, len(units), PIECE))
    mean_loss, gradient = engine.gradient(examples)
    return replace(
        forward,
        loss=mean_loss,
        deltas=by_layer(np.vstack([engine.deltas(examples, piece) for piece in pieces]))[1:],
        weight_gradients=net.views("weights", gradient),
        bias_gradients=net.views("biases", gradient),
    )
