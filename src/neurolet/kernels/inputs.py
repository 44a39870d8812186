"""The input stage: from rows of data to the first units of a block."""

from numpy import ndarray

from neurolet.kernels import layout
from neurolet.kernels.compiler import inlined, routine
from neurolet.kernels.layout import InputRows, Net, padded
from neurolet.kernels.matrices import clear, transpose
from neurolet.kernels.tiles import prefetch
from neurolet.kernels.vectors import (
    after,
    broadcast,
    lanes,
    load,
    load_first,
    spread,
    store,
    store_first,
    uniform,
)

ROWS_AHEAD = 64  # shuffled rows are far apart in memory, so they are sent for early


@inlined
def place_on_curve(position: float, n_knots: int) -> tuple[int, float]:
    """The knot before a position, and how far the position is towards the next."""
    knot = min(int(position), n_knots - 2)
    return knot, position - knot


@inlined
def read_inputs(
    net: Net,
    rows: InputRows,
    order: ndarray,
    n_rows: int,
    stride: int,
    staged: ndarray,
    units: ndarray,
) -> None:
    """Fill a block's input units from rows `order[:n_rows]`. Spare lanes repeat the last row.

    Whole vectors are written from left to right, so each covers the overrun of the one before.
    """
    n_inputs = net.layers[0].n_units
    width = padded(n_inputs) + layout.GRAIN
    if stride == 1:
        staged = units
    for r in range(n_rows):
        start = order[r] * rows.n_dense
        later = order[min(r + ROWS_AHEAD, len(order) - 1)] * rows.n_dense
        prefetch(rows.dense, later + rows.n_dense - 1)
        for j in range(0, rows.n_dense, lanes(staged)):
            prefetch(rows.dense, later + j)
            store(staged, r * width + j, load_first(rows.dense, start + j, rows.n_dense - j))
    if len(net.lookups) or len(rows.sparse_starts):
        _look_up(net, rows, order, n_rows, staged, width)
    if stride > 1:
        for r in range(n_rows, stride):
            for j in range(0, n_inputs, lanes(staged)):
                store(staged, r * width + j, load(staged, (n_rows - 1) * width + j))
        transpose(units, stride, staged, width, stride, n_inputs)


@routine
def _look_up(
    net: Net, rows: InputRows, order: ndarray, n_rows: int, staged: ndarray, stride: int
) -> None:
    for r in range(n_rows):
        later = order[min(r + ROWS_AHEAD, len(order) - 1)]
        prefetch(rows.positions, later * rows.n_positions)
        prefetch(rows.positions, (later + 1) * rows.n_positions - 1)
        prefetch(rows.codes, later * rows.n_codes)
    if len(net.lookups) == 0:  # sparse rows stand for dense columns
        for r in range(n_rows):
            clear(after(staged, r * stride), net.layers[0].n_units)
            for entry in range(rows.sparse_starts[order[r]], rows.sparse_starts[order[r] + 1]):
                staged[r * stride + rows.sparse_columns[entry]] = rows.sparse_values[entry]
    for k in range(len(net.lookups)):
        lookup = net.lookups[k]
        kind = lookup.kind
        source = lookup.source
        width = lookup.width
        n_knots = lookup.n_rows
        for j in range(0, width, lanes(staged)):
            table = after(net.parameters, lookup.table + j)
            target = after(staged, lookup.first_unit + j)
            for r in range(n_rows):
                row = order[r]
                if kind == layout.CURVE:
                    knot, along = place_on_curve(
                        rows.positions[row * rows.n_positions + source], n_knots
                    )
                    value = load(table, knot * width)
                    value += (load(table, (knot + 1) * width) - value) * along
                elif kind == layout.CATEGORY:
                    value = load(table, rows.codes[row * rows.n_codes + source] * width)
                else:
                    value = spread(table, 0)
                    for entry in range(rows.sparse_starts[row], rows.sparse_starts[row + 1]):
                        embedding = load(table, rows.sparse_columns[entry] * width)
                        value += embedding * broadcast(rows.sparse_values, entry)
                store(target, r * stride, value)


@routine
def add_noise(units: ndarray, count: int, deviation: float, key: int) -> None:
    """Add nearly Gaussian noise: twelve uniform numbers sum to mean 6 and variance 1."""
    for i in range(0, count, lanes(units)):
        noise = uniform(units, key + i) - 6
        for draw in range(1, 12):
            noise += uniform(units, key + draw * padded(count) + i)
        store_first(units, i, load(units, i) + noise * deviation, count - i)
