"""Thinning a network's look-up tables: which knots, levels and sparse columns matter least."""

import numpy as np

from neurolet.architecture.saliency import UnitSurgery
from neurolet.architecture.surgery import table_units
from neurolet.encoding.encoder import Encoder
from neurolet.encoding.numbers import Curve
from neurolet.network.inputs import Inputs

LONG_TABLE = 256  # rows; cutting a shorter table's would save nothing in an export
ROUNDS = 3  # each may take every other knot of a curve
UNSEEN = 0.3  # rows' worth, for what the sample missed


class TableRows:
    """The rows of all tables, removed in order of price.

    A straight line takes a knot's place, and zeros take that of any other row.
    """

    def __init__(self, encoder: Encoder, surgery: UnitSurgery, inputs: Inputs) -> None:
        net = surgery.net
        sensitivities = surgery.sensitivities(0)
        prices = [np.empty(0)]
        knots = np.split(encoder.block(Curve).knots, np.cumsum(encoder.n_knots, dtype=int))
        for (kind, i, shape), (group, units) in zip(
            net.stage.tables, table_units(net), strict=True
        ):
            values = group.of(net.parameters) * np.sqrt(sensitivities[units] / shape[1])
            if kind == "curve":
                prices.append(_knot_prices(knots[i], values, inputs.positions[:, i]))
                continue
            if kind == "category":
                reads = np.bincount(inputs.codes[:, i], minlength=shape[0])
            else:
                reads = np.bincount(inputs.sparse.indices, inputs.sparse.data**2, shape[0])
            can_go = group.of(net.mask).any(axis=1) & (shape[0] > LONG_TABLE)
            costs = np.where(can_go, np.square(values).sum(axis=1) * (reads + UNSEEN), np.inf)
            costs[np.where(can_go, costs, -1).argmax()] = np.inf  # a table keeps a row
            prices.append(costs)
        self._lengths, widths = np.array([t[2] for t in net.stage.tables], int).reshape(-1, 2).T
        self._order = np.argsort(flat := np.concatenate(prices), kind="stable")
        self._n_gone = 0
        self._prices = flat[self._order]
        self._table_of_row = np.repeat(np.arange(len(widths)), self._lengths)[self._order]
        self._table_of_unit = np.repeat(np.arange(len(widths)), widths)
        self._present = surgery.present(0)[net.stage.dense :]  # a live view

    def kept(self) -> list[np.ndarray]:
        """A mask of each table's rows."""
        return np.split(np.argsort(self._order) >= self._n_gone, self._lengths.cumsum())[:-1]

    def n_saved(self) -> int:
        return int(self._widths()[: self._n_gone].sum())

    def remove(self, price: float, n_parameters: int) -> bool:
        """Remove those under a price, until they save `n_parameters`; False if there are none."""
        cheaper = slice(self._n_gone, self._prices.searchsorted(price))
        if cheaper.stop <= cheaper.start:
            return False
        savings = self._widths()[cheaper].cumsum()
        self._n_gone += min(int(savings.searchsorted(n_parameters)) + 1, len(savings))
        return True

    def _widths(self) -> np.ndarray:
        """How many of its table's outputs are left, for each row in order."""
        return np.bincount(self._table_of_unit, self._present)[self._table_of_row]


def _knot_prices(knots: np.ndarray, values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The squared change to a curve, over the rows at `places`, as each of its knots goes."""
    n = len(knots)
    below = places.astype(int)
    part = places % 1
    reach = (
        np.bincount(below, (1 - part) ** 2, n) + np.bincount(below + 1, part**2, n + 1)[:n] + UNSEEN
    )
    prices = np.full(n, np.inf)
    floors = np.zeros(n)
    left = np.arange(n)
    for _ in range(ROUNDS):
        x = knots[left, None] / 2  # halved, so that differences are finite
        y = values[left]
        bulges = y[1:-1] - y[:-2] - (x[1:-1] - x[:-2]) / (x[2:] - x[:-2]) * (y[2:] - y[:-2])
        costs = np.full(len(left), np.inf)
        costs[1:-1] = np.maximum(
            np.square(bulges).sum(axis=1) * reach[left[1:-1]], floors[left[1:-1]]
        )
        going = 1 + np.flatnonzero((costs[1:-1] < costs[:-2]) & (costs[1:-1] <= costs[2:]))
        prices[left[going]] = costs[going]
        for neighbours in (left[going - 1], left[going + 1]):
            floors[neighbours] = np.maximum(floors[neighbours], costs[going])
            reach[neighbours] += reach[left[going]] / 2
        left = np.delete(left, going)
    return prices
