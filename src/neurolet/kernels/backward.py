"""Backpropagation: from the errors at the outputs to every unit's delta."""

from numpy import ndarray

from neurolet.kernels.compiler import inlined
from neurolet.kernels.layout import Net, Scratch, Workspace
from neurolet.kernels.matrices import multiply, multiply_row, multiply_vector, transpose
from neurolet.kernels.vectors import after, lanes, load, store, store_first


@inlined
def place_of_errors(unit: int, stride: int, shortcuts: bool) -> int:
    """Without shortcuts a layer's errors are used up at once, so all layers share one place."""
    return unit * stride if shortcuts else 0


@inlined
def _multiply_in_place(values: ndarray, factors: ndarray, count: int) -> None:
    for i in range(0, count, lanes(values)):
        store(values, i, load(values, i) * load(factors, i))


@inlined
def backward(
    net: Net,
    deltas: ndarray,
    gain_terms: ndarray,
    first_row: int,
    stride: int,
    work: Workspace,
    scratch: Scratch,
) -> None:
    """For each layer, last first: deltas = errors × slopes; the sources' errors = weights · deltas.

    With shortcuts, the errors from all the layers that a unit feeds add up before its turn comes.
    The gradient wants deltas row by row, so each layer's are also transposed.
    """
    for index in range(len(net.layers) - 1, -1 if work.first_delta == 0 else 0, -1):
        layer = net.layers[index]
        n = layer.n_units
        start = layer.first_unit * stride
        errors = after(scratch.errors, place_of_errors(layer.first_unit, stride, work.shortcuts))
        layer_deltas = after(deltas, start)
        corner = first_row * work.row_stride + layer.column
        if index == 0 and layer.gains < 0:
            layer_deltas = errors
        else:
            _multiply_in_place(layer_deltas, errors, n * stride)
        transpose(after(work.row_deltas, corner), work.row_stride, layer_deltas, stride, n, stride)
        if layer.gains >= 0:
            terms = after(gain_terms, start)
            for i in range(0, n * stride, lanes(terms)):  # a lone row's next layer follows at once
                store_first(terms, i, load(terms, i) * load(errors, i), n * stride - i)

        first = max(layer.first_source, work.first_delta)
        count = layer.first_source + layer.fan_in - first
        weights = after(net.parameters, layer.weights + (first - layer.first_source) * n)
        errors = after(scratch.errors, place_of_errors(first, stride, work.shortcuts))
        if count <= 0:
            continue
        if stride > 1:
            multiply(
                errors,
                stride,
                weights,
                n,
                1,
                layer_deltas,
                stride,
                count,
                stride,
                n,
                work.shortcuts,
            )
        elif n == 1:
            multiply_row(errors, layer_deltas, weights, count, 1, work.shortcuts)
        else:
            multiply_vector(errors, 1, weights, layer_deltas, count, n, work.shortcuts)
