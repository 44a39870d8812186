"""Thinning a network's curves: which knots matter least."""

import numpy as np

from neurolet.architecture.saliency import UnitSurgery
from neurolet.architecture.surgery import table_units
from neurolet.tables.encoder import Encoder

ROUNDS = 3  # each may take every other knot of a curve
UNSEEN = 0.3  # rows' worth, for a stretch that the sample missed


class Knots:
    """The knots of all curves, removed in order of price. A straight line takes their place."""

    def __init__(self, encoder: Encoder, surgery: UnitSurgery, positions: np.ndarray) -> None:
        net, sensitivities = surgery.net, surgery.sensitivities(0)
        prices, first = np.full(len(encoder.knots), np.inf), 0
        for (group, units), places in zip(table_units(net), positions.T, strict=False):
            own = slice(first, first := first + group.shape[0])
            values = group.of(net.parameters) * np.sqrt(sensitivities[units] / group.shape[1])
            prices[own] = _knot_prices(encoder.knots[own], values, places)
        curves, widths = np.arange(len(encoder.n_knots)), [width for _, width in net.stage.curves]
        self._order, self._n_gone = np.argsort(prices, kind="stable"), 0
        self._prices = prices[self._order]
        self._curve_of_knot = np.repeat(curves, encoder.n_knots)[self._order]
        self._curve_of_unit = np.repeat(curves, widths)
        self._present = surgery.present(0)[net.stage.dense :][: sum(widths)]  # a live view

    @property
    def kept(self) -> np.ndarray:
        return np.argsort(self._order) >= self._n_gone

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
        """How many of its curve's outputs are left, for each knot in order."""
        return np.bincount(self._curve_of_unit, self._present)[self._curve_of_knot]


def _knot_prices(knots: np.ndarray, values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The squared change to a curve, over the rows at `places`, as each of its knots goes."""
    n, below, part = len(knots), places.astype(int), places % 1
    reach = (
        np.bincount(below, (1 - part) ** 2, n) + np.bincount(below + 1, part**2, n + 1)[:n] + UNSEEN
    )
    prices, floors, left = np.full(n, np.inf), np.zeros(n), np.arange(n)
    for _ in range(ROUNDS):
        x, y = knots[left, None] / 2, values[left]  # halved, so that differences are finite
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
