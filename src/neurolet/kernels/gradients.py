"""Each weight's gradient, Σ over rows of source × delta, handed straight to the update rule."""

import numpy as np
from numpy import ndarray

from neurolet.kernels.compiler import inlined
from neurolet.kernels.layout import BLOCK, Net, Rule, Scratch, Workspace, block_start, padded
from neurolet.kernels.matrices import multiply, multiply_vector, outer_product
from neurolet.kernels.updates import Step, update
from neurolet.kernels.vectors import after, lanes, load, spread, total

CHUNK_ROWS = 96  # rows of weights whose gradient is used while it is still in the cache
NARROW = 4  # a layer of at most this many units would leave most lanes idle


@inlined
def learn_layer(
    net: Net,
    index: int,
    n_rows: int,
    lone: bool,
    rule: Rule,
    step: Step,
    work: Workspace,
    scratch: Scratch,
    thread: int,
    n_threads: int,
) -> None:
    """Do one thread's share of a layer. No sum is split, so the shares cannot change a result."""
    layer = net.layers[index]
    n = layer.n_units
    fan_in = layer.fan_in
    first = 0
    stop = fan_in + (index > 0) + (layer.gains >= 0)
    if n_threads > 1:
        first = stop * thread // n_threads
        stop = stop * (thread + 1) // n_threads
    while first < stop:
        count = min(CHUNK_ROWS, min(stop, fan_in) - first) if first < fan_in else 1
        start = layer.weights + first * n
        gradient = scratch.chunk if step.starts and step.updates else after(work.gradient, start)
        if first < fan_in:
            group = 3 * index
            _weight_gradient(gradient, layer, first, count, n_rows, lone, not step.starts, work)
        else:
            is_gain = start == layer.gains
            group = 3 * index + 1 + is_gain
            terms = work.gain_terms if is_gain else work.deltas
            if lone and is_gain:
                gradient = after(terms, layer.first_unit)
            elif lone:  # in `work.deltas`, the last vector of the layer before ran over these
                gradient = after(work.row_deltas, layer.column)
            else:
                _sum_over_rows(gradient, terms, layer, n_rows, work.block_size, not step.starts)
        if step.updates:
            update(rule, step, group, after(net.parameters, start), gradient, start, count * n)
        first += count


@inlined
def _weight_gradient(
    gradient: ndarray,
    layer: np.record,
    first: int,
    count: int,
    n_rows: int,
    lone: bool,
    adds: bool,
    work: Workspace,
) -> None:
    """The gradient of `count` rows of a layer's weights, block by block."""
    n = layer.n_units
    source = layer.first_source + first
    if lone:
        outer_product(
            gradient, after(work.units, source), after(work.row_deltas, layer.column), count, n
        )
        return
    for block in range((n_rows + BLOCK - 1) // BLOCK):
        first_row = block_start(block, n_rows)
        depth = block_start(block + 1, n_rows) - first_row
        stride = padded(depth)
        corner = block * work.block_size
        sources = after(work.units, corner + source * stride)
        if n > NARROW:
            deltas = after(work.row_deltas, first_row * work.row_stride + layer.column)
            multiply(
                gradient, n, sources, stride, 1, deltas, work.row_stride, count, n, depth, adds
            )
        else:
            for j in range(n):
                deltas = after(work.deltas, corner + (layer.first_unit + j) * stride)
                multiply_vector(after(gradient, j), n, sources, deltas, count, stride, adds)
        adds = True


@inlined
def _sum_over_rows(
    sums: ndarray, terms: ndarray, layer: np.record, n_rows: int, block_size: int, adds: bool
) -> None:
    """Each of a layer's units' terms, added up over the blocks. Spare lanes hold zeros."""
    for block in range((n_rows + BLOCK - 1) // BLOCK):
        stride = padded(block_start(block + 1, n_rows) - block_start(block, n_rows))
        for j in range(layer.n_units):
            start = block * block_size + (layer.first_unit + j) * stride
            lane_sums = spread(sums, 0)
            for i in range(start, start + stride, lanes(sums)):
                lane_sums += load(terms, i)
            sums[j] = sums[j] + total(lane_sums) if adds else total(lane_sums)
        adds = True
