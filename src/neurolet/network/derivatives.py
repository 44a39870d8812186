"""Derivatives of a network's outputs, by its inputs and by its parameters."""

from collections.abc import Iterator

import numpy as np
from numpy import ndarray

from neurolet.kernels.compiler import compiled
from neurolet.kernels.layout import PIECE, InputRows
from neurolet.network.base import BaseNetwork
from neurolet.network.engine import Engine
from neurolet.network.examples import Examples
from neurolet.network.inputs import Features, check_inputs
from neurolet.network.slopes import activation_slopes, output_slopes
from neurolet.network.structure import LOOKUPS

TANGENTS_AT_ONCE = 1 << 18


def input_jacobian(net: BaseNetwork, X: Features, raw: bool) -> ndarray:
    """(rows, outputs, inputs), by a pass for each input or for each output, whichever are fewer."""
    stage = net.stage
    n_inputs = stage.dense + len(stage.curves) + (stage.sparse[0] if stage.sparse else 0)
    return (_forwards if 0 < n_inputs < net.sizes[-1] else _backwards)(net, X, raw, n_inputs)


def _forwards(net: BaseNetwork, X: Features, raw: bool, n_inputs: int) -> ndarray:
    """Carries each unit's derivatives by all the inputs through the layers, as matrix products."""
    structure = net.structure
    units = net.units(X)
    rows, n_rows = check_inputs(X, net.stage, net.dtype)
    firsts = structure.first_units
    gains = net.gains
    last = len(net.weights)
    layers = list(enumerate(zip(net.weights, net.biases, net.activations, strict=True), 1))
    jacobian = np.empty((n_rows, n_inputs, net.sizes[-1]), net.dtype)
    step = TANGENTS_AT_ONCE // (n_inputs * firsts[-2]) + 1
    for start in range(0, n_rows, step):
        some = units[start : start + step]
        tangents = np.zeros((len(some), n_inputs, firsts[-2]), net.dtype)
        _fill_stage(net, tangents[..., : firsts[1]], rows, start + np.arange(len(some)))
        for layer, (weights, biases, name) in layers:
            reads = structure.reads(layer - 1)
            own = structure.units(layer)
            found = tangents.reshape(-1, firsts[-2])[:, reads] @ weights
            found = found.reshape(len(some), n_inputs, -1)
            if name == "softmax" and not raw:
                found -= found @ some[:, own, None]
                found *= some[:, None, own]
            elif layer < last or not raw:
                sums = some[:, reads] @ weights + biases
                found *= activation_slopes(name, sums, gains.get(layer))[:, None]
            (tangents[..., own] if layer < last else jacobian[start : start + step])[...] = found
    return jacobian.transpose(0, 2, 1)


def _fill_stage(net: BaseNetwork, tangents: ndarray, rows: InputRows, order: ndarray) -> None:
    """Write the stage's derivatives into zeros of the shape (rows, inputs, the stage's units)."""
    dense = np.arange(net.stage.dense)
    tangents[:, dense, dense] = 1
    for kind, source, table, own in _lookups(net):
        if kind == "curve":
            tangents[:, len(dense) + source, own] = _curve_slopes(table, source, rows, order)
        elif kind == "sparse":
            tangents[:, -len(table) :, own] = table
    if net.stage.scaled:
        tangents *= net.gains[0]


def _backwards(net: BaseNetwork, X: Features, raw: bool, n_inputs: int) -> ndarray:
    outputs = net.predict(X)
    n_rows, n_outputs = outputs.shape
    jacobian = np.empty((n_rows, n_outputs, n_inputs), net.dtype)
    if n_rows == 0:
        return jacobian
    softmax = net.output == "softmax"
    examples = Examples(net, X, np.zeros((n_rows, 1 if softmax else n_outputs)))
    slopes = np.ones_like(outputs) if raw or softmax else output_slopes(net, X)
    engine = Engine(net, n_rows, input_deltas=True)
    for k, unit in enumerate(np.eye(n_outputs, dtype=net.dtype)):
        given = outputs[:, k, None] * (unit - outputs) if softmax and not raw else slopes * unit
        for start in range(0, n_rows, PIECE):
            order = np.arange(start, min(start + PIECE, n_rows))
            deltas = engine.deltas(examples, order, given)
            jacobian[order, k] = _through_stage(net, deltas, examples.rows, order)
    return jacobian


def _through_stage(net: BaseNetwork, deltas: ndarray, rows: InputRows, order: ndarray) -> ndarray:
    """From derivatives by the input stage's units to derivatives by what it reads."""
    parts = [deltas[:, : net.stage.dense]]
    for kind, source, table, own in _lookups(net):
        if kind == "curve":
            slopes = _curve_slopes(table, source, rows, order)
            parts.append((deltas[:, own] * slopes).sum(axis=1, keepdims=True))
        elif kind == "sparse":
            parts.append(deltas[:, own] @ table.T)
    return np.hstack(parts)


def _lookups(net: BaseNetwork) -> Iterator[tuple[str, int, ndarray, slice]]:
    """Each look-up's kind, its number among its kind, its table and its units."""
    firsts = net.structure.lookup_records["first_unit"]
    for (kind, source, _), table, first in zip(net.stage.tables, net.tables, firsts, strict=True):
        yield kind, source, table, slice(first, first + table.shape[1])


def _curve_slopes(table: ndarray, source: int, rows: InputRows, order: ndarray) -> ndarray:
    positions = rows.positions[order * rows.n_positions + source]
    knots = np.minimum(positions.astype(int), len(table) - 2)
    return table[knots + 1] - table[knots]


class ParameterJacobian:
    """Derivatives by the parameters marked in `movable`, for a few hundred rows at a time.

    Each is a product of two signals: what the parameter multiplies (a unit's output, 1, or a
    look-up's share of a table row) and the delta of the unit that it feeds.
    """

    def __init__(self, net: BaseNetwork, movable: ndarray, most_rows: int) -> None:
        structure = net.structure
        self.net = net
        self._engine = Engine(net, most_rows)
        self._table_rows: list[tuple[int, ndarray]] = []
        sources = np.empty(structure.size, np.int64)
        targets = np.empty(structure.size, np.int64)
        one = structure.first_units[-2]  # the signals: units' outputs, a 1, then look-ups' shares
        n_sources = one + 1
        for index, group in enumerate(structure.groups):
            first_unit = structure.first_units[group.layer]
            source = np.array(one)
            if group.kind == "weights":
                source = np.r_[structure.reads(group.layer - 1)][:, None]
            elif group.kind == "gains":
                first_unit += structure.n_units  # the terms of gains follow the deltas
            elif group.kind in LOOKUPS:
                first_unit = structure.lookup_records["first_unit"][index]
                used = group.of(movable).any(axis=1)
                source = (n_sources + used.cumsum() - 1)[:, None]
                n_sources += used.sum()
                self._table_rows.append((index, np.flatnonzero(used)))
            group.of(sources)[...] = source
            group.of(targets)[...] = first_unit + np.arange(group.shape[-1])
        self._sources = sources[movable]
        self._targets = targets[movable]
        self._storage = np.empty(len(self._sources) * most_rows)
        self._has_gains = bool(net.gains)

    def __call__(self, examples: Examples, order: ndarray, given: ndarray) -> ndarray:
        """∂(given · the last layer's sums)/∂parameters, as (parameters, rows `order`), in float64.

        `given` is (all rows, outputs). The next call overwrites the result.
        """
        engine = self._engine
        n_rows = len(order)
        deltas = engine.deltas(examples, order, given)
        if self._has_gains:
            deltas = np.hstack([deltas, engine.last_gain_terms(n_rows)])
        shares = [self._shares(k, used, examples.rows, order) for k, used in self._table_rows]
        signals = np.vstack([engine.last_units(n_rows), np.ones(n_rows), *shares])
        jacobian = self._storage[: len(self._sources) * n_rows].reshape(-1, n_rows)
        deltas = np.ascontiguousarray(deltas.T, float)
        _pair_up(jacobian, np.ascontiguousarray(signals), self._sources, deltas, self._targets)
        return jacobian

    def _shares(self, lookup: int, used: ndarray, rows: InputRows, order: ndarray) -> ndarray:
        """How much of the table rows `used` each row of data reads: (used, rows)."""
        kind, source, shape = self.net.stage.tables[lookup]
        if kind == "category":
            return used[:, None] == rows.codes[order * rows.n_codes + source]
        if kind == "curve":
            positions = rows.positions[order * rows.n_positions + source]
            return np.maximum(1 - abs(used[:, None] - positions), 0)
        from scipy.sparse import csr_array

        parts = rows.sparse_values, rows.sparse_columns, rows.sparse_starts
        matrix = csr_array(parts, shape=(len(rows.sparse_starts) - 1, shape[0]))
        return matrix[order][:, used].toarray().T


@compiled
def _pair_up(
    products: ndarray, signals: ndarray, sources: ndarray, deltas: ndarray, targets: ndarray
) -> None:
    for p in range(len(products)):
        product = products[p]
        signal = signals[sources[p]]
        delta = deltas[targets[p]]
        for r in range(len(product)):
            product[r] = signal[r] * delta[r]
