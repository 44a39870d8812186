"""One forward and backward pass, with every number kept."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from neurolet.kernels.layout import PIECE
from neurolet.network.description import table, unit_names
from neurolet.network.engine import Engine
from neurolet.network.examples import Examples
from neurolet.network.losses import Loss
from neurolet.network.network import Network

Layers = tuple[np.ndarray, ...]
ROWS_SHOWN = 16


@dataclass(frozen=True, repr=False, eq=False)
class Trace:
    """Each tuple has an entry for each layer after the inputs, like `net.weights`.

    Sums, outputs and deltas are (units,) for a lone row, else (rows, units). A delta is
    ∂(the row's loss)/∂(the unit's sum). Gradients are those of `loss`, the mean over the rows.
    Without a target, `loss` is None and the tuples after it are empty.
    """

    inputs: np.ndarray
    sums: Layers
    outputs: Layers
    loss: float | None = None
    deltas: Layers = ()
    weight_gradients: Layers = ()
    bias_gradients: Layers = ()

    def __repr__(self) -> str:
        sizes = [layer.shape[-1] for layer in (self.inputs, *self.sums)]
        names = unit_names(sizes)
        kinds = {"sum": self.sums, "output": self.outputs}
        if self.deltas:
            kinds["delta"] = self.deltas
        values = np.stack([np.hstack(layers) for layers in kinds.values()], axis=-1)
        if self.inputs.ndim == 1:
            rows = [["unit", *kinds]]
            rows += [[n, *_text(v)] for n, v in zip(names[sizes[0] :], values, strict=True)]
        else:
            rows = [[*names[: sizes[0]], *(f"{n} {k}" for n in names[sizes[0] :] for k in kinds)]]
            shown = zip(self.inputs[:ROWS_SHOWN], values, strict=False)
            rows += [_text([*inputs, *units.flat]) for inputs, units in shown]
        lines = [table(rows)]
        if self.inputs.ndim > 1 and len(values) > ROWS_SHOWN:
            lines.append(f"and {len(values) - ROWS_SHOWN:,} more rows")
        return "\n".join(lines if self.loss is None else [*lines, f"loss {self.loss:.6g}"])


def _text(values: Any) -> list[str]:
    return [f"{value + 0:.4g}" for value in values]  # adding zero turns -0 into 0


def trace(net: Network, x: Any, target: Any, loss: str | Loss | None) -> Trace:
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
    forward = Trace(inputs, tuple(z[0] if lone else z for z in sums), tuple(outputs))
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
