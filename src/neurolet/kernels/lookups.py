"""Learning the input stage's tables: curves, category embeddings and sparse embeddings."""

import numpy as np
from numpy import ndarray

from neurolet.kernels import layout
from neurolet.kernels.compiler import inlined, routine
from neurolet.kernels.inputs import place_on_curve
from neurolet.kernels.layout import InputRows, Net, Rule, Scratch, Workspace
from neurolet.kernels.matrices import clear
from neurolet.kernels.updates import Step, update
from neurolet.kernels.vectors import Vector, after, lanes, load, spread, store, store_first, where

LARGE_TABLE = 2048  # with more rows than this, a step updates only the rows that it read


@routine
def learn_lookup(
    net: Net,
    k: int,
    rows: InputRows,
    order: ndarray,
    n_rows: int,
    rule: Rule,
    step: Step,
    work: Workspace,
    scratch: Scratch,
) -> None:
    """Add each row's input deltas to the table rows that it read, then update the table.

    A table's gradient is all zeros between steps.
    """
    lookup = net.lookups[k]
    width = lookup.width
    size = lookup.n_rows * lookup.width
    group = 3 * len(net.layers) + k
    table = after(net.parameters, lookup.table)
    gradient = after(work.gradient, lookup.table)
    large = lookup.kind != layout.CURVE and lookup.n_rows > LARGE_TABLE and step.starts
    touched = after(work.touched, lookup.table)
    for r in range(n_rows):
        row = order[r]
        deltas = after(work.row_deltas, r * work.row_stride + lookup.first_unit)
        if lookup.kind == layout.CURVE:
            position = rows.positions[row * rows.n_positions + lookup.source]
            knot, along = place_on_curve(position, lookup.n_rows)
            _add_scaled(after(gradient, knot * width), deltas, 1 - along, width)
            _add_scaled(after(gradient, (knot + 1) * width), deltas, along, width)
            continue
        first, stop = _entries(lookup, rows, row)
        for entry in range(first, stop):
            value = rows.sparse_values[entry] if lookup.kind == layout.SPARSE else 1.0
            _add_scaled(
                after(gradient, _table_row(lookup, rows, entry) * width), deltas, value, width
            )
    if not step.updates:
        return
    if large:
        _update_rows_read(lookup, table, gradient, rows, order, n_rows, rule, step, group, touched)
    elif lookup.kind == layout.CURVE:
        _update_rises(lookup, table, gradient, rule, step, group, scratch.chunk)
    else:
        _update_and_clear(rule, step, group, table, gradient, lookup.table, size)


@inlined
def _entries(lookup: np.record, rows: InputRows, row: int) -> tuple[int, int]:
    """Where a row's codes or sparse columns are listed."""
    if lookup.kind == layout.SPARSE:
        return rows.sparse_starts[row], rows.sparse_starts[row + 1]
    entry = row * rows.n_codes + lookup.source
    return entry, entry + 1


@inlined
def _table_row(lookup: np.record, rows: InputRows, entry: int) -> int:
    return rows.sparse_columns[entry] if lookup.kind == layout.SPARSE else rows.codes[entry]


@inlined
def _add_scaled(target: ndarray, source: ndarray, scale: float, count: int) -> None:
    i = 0
    while i < count:
        if i + lanes(target) <= count:
            store(target, i, load(target, i) + load(source, i) * scale)
            i += lanes(target)
        else:
            target[i] += source[i] * scale
            i += 1


@routine
def _update_and_clear(
    rule: Rule, step: Step, group: int, values: ndarray, gradient: ndarray, start: int, count: int
) -> None:
    update(rule, step, group, values, gradient, start, count)
    clear(gradient, count)


@inlined
def _update_rows_read(
    lookup: np.record,
    table: ndarray,
    gradient: ndarray,
    rows: InputRows,
    order: ndarray,
    n_rows: int,
    rule: Rule,
    step: Step,
    group: int,
    touched: ndarray,
) -> None:
    for mark in (True, False):  # the first pass updates each row once, the second wipes the marks
        for r in range(n_rows):
            first, stop = _entries(lookup, rows, order[r])
            for entry in range(first, stop):
                i = _table_row(lookup, rows, entry) * lookup.width
                if mark and not touched[i]:
                    start = lookup.table + i
                    _update_and_clear(
                        rule, step, group, after(table, i), after(gradient, i), start, lookup.width
                    )
                touched[i] = mark


@inlined
def _update_rises(
    lookup: np.record,
    table: ndarray,
    gradient: ndarray,
    rule: Rule,
    step: Step,
    group: int,
    scratch: ndarray,
) -> None:
    """Update a curve by its rises from knot to knot, and its mid-level, not by its values.

    Every row then bears on every rise, which keeps a curve smooth until the data say otherwise.
    """
    width = lookup.width
    size = lookup.n_rows * lookup.width
    _keep_movable(gradient, rule, lookup.table, size)
    _gradient_by_rises(scratch, gradient, width, size)
    moves = gradient
    clear(moves, size)
    kept = 1 - step.decay * rule.multipliers[2 * group + 1]
    if len(rule.lower):  # bounds are on the rises, so the curve is rebuilt from them
        kept = 0
        for j in range(width):
            moves[j] = (table[j] + table[size - width + j]) / 2
        for i in range(width, size):
            moves[i] = table[i] - table[i - width]
    unmasked = Step(step.rate, step.decay, step.epsilon, step.starts, step.updates, False)
    _update_and_clear(rule, unmasked, group, moves, scratch, lookup.table, size)
    _values_from_rises(scratch, moves, width, size)
    clear(moves, size)
    for i in range(0, size, lanes(table)):
        moved = load(table, i) * kept + load(scratch, i)
        if len(rule.movable):
            moved = where(load(rule.movable, lookup.table + i), moved, load(table, i))
        store_first(table, i, moved, size - i)


@inlined
def _keep_movable(gradient: ndarray, rule: Rule, start: int, count: int) -> None:
    """A fixed knot's gradient must not pull its neighbours along."""
    for i in range(0, count if len(rule.movable) else 0, lanes(gradient)):
        store_first(gradient, i, load(gradient, i) * load(rule.movable, start + i), count - i)


@inlined
def _gradient_by_rises(by_rises: ndarray, by_values: ndarray, width: int, size: int) -> None:
    """The first knot's row stands for the mid-level. Later stores cover each one's overrun."""
    for j in range((width - 1) // lanes(by_rises) * lanes(by_rises), -1, -lanes(by_rises)):
        whole = _sum_of_rows(by_values, j, size, width)
        store(by_rises, j, whole)
        later = whole * 0.5
        for i in range(j + width, size, width):
            later -= load(by_values, i - width)
            store(by_rises, i, later)


@inlined
def _values_from_rises(values: ndarray, rises: ndarray, width: int, size: int) -> None:
    for j in range((width - 1) // lanes(values) * lanes(values), -1, -lanes(values)):
        value = load(rises, j) - _sum_of_rows(rises, j + width, size, width) * 0.5
        store(values, j, value)
        for i in range(j + width, size, width):
            value += load(rises, i)
            store(values, i, value)


@inlined
def _sum_of_rows(table: ndarray, start: int, size: int, width: int) -> Vector:
    total = spread(table, 0)
    for i in range(start, size, width):
        total += load(table, i)
    return total
