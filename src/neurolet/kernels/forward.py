"""The forward pass."""

from numpy import ndarray

from neurolet.kernels import layout
from neurolet.kernels.activations import activate, softmax
from neurolet.kernels.compiler import compiled, inlined
from neurolet.kernels.inputs import read_inputs
from neurolet.kernels.layout import BLOCK, InputRows, Net, padded
from neurolet.kernels.matrices import multiply, multiply_row
from neurolet.kernels.threads import flush_denormals, set_float_mode
from neurolet.kernels.vectors import after, lanes


@inlined
def forward(
    net: Net,
    units: ndarray,
    slopes: ndarray,
    gain_slopes: ndarray,
    stride: int,
    stop_at_sums: bool,
    learning: bool,
    dropout: float,
    key: int,
) -> None:
    """Compute each layer of a block in turn: sums = weightsᵀ · sources, outputs = f(sums + biases).

    `stop_at_sums` leaves out the last layer's activation.
    """
    last = len(net.layers) - 1
    for index in range(0 if net.layers[0].gains >= 0 else 1, last + 1):
        layer = net.layers[index]
        n = layer.n_units
        fan_in = layer.fan_in
        start = layer.first_unit * stride
        weights = after(net.parameters, layer.weights)
        sources = after(units, layer.first_source * stride)
        sums = after(units, start)
        if index and stride == 1:
            multiply_row(sums, sources, weights, n, fan_in, False)
        elif index:
            multiply(sums, stride, weights, 1, n, sources, stride, n, stride, fan_in, False)
        kind = layout.LINEAR if index == last and stop_at_sums else layer.activation
        biases = layer.weights + fan_in * n if index else -1
        activate(
            kind,
            sums,
            after(slopes, start),
            after(gain_slopes, start),
            net.parameters,
            biases,
            layer.gains,
            n,
            stride,
            learning,
            dropout if 0 < index < last else 0.0,
            key + start,
        )
        if kind == layout.SOFTMAX:
            for r in range(0, stride, lanes(units)):
                softmax(after(sums, r), after(sums, r), n, stride)


@compiled(allocates=False)
def predict_rows(
    net: Net,
    rows: InputRows,
    start: int,
    stop: int,
    stop_at_sums: bool,
    first_unit: int,
    results: ndarray,
    order: ndarray,
    units: ndarray,
    staged: ndarray,
) -> None:
    """Write the units from `first_unit` on, for rows `start:stop`, into those rows of `results`."""
    mode = flush_denormals()
    for first_row in range(start, stop, BLOCK):
        n_rows = min(BLOCK, stop - first_row)
        stride = 1 if n_rows == 1 else padded(n_rows)
        for r in range(n_rows):
            order[r] = first_row + r
        read_inputs(net, rows, order, n_rows, stride, staged, units)
        forward(net, units, units, units, stride, stop_at_sums, False, 0.0, 0)
        for j in range(results.shape[1]):
            for r in range(n_rows):
                results[first_row + r, j] = units[(first_unit + j) * stride + r]
    set_float_mode(mode)
