"""What it costs to remove a weight or a unit, and how the rest can make up for it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dger

from neurolet.architecture.surgery import table_units, used_inputs
from neurolet.kernels.layout import PIECE
from neurolet.network.engine import Engine
from neurolet.network.examples import Examples
from neurolet.network.inputs import take
from neurolet.network.monotonic import bounds
from neurolet.network.network import Network
from neurolet.training.gauss_newton import GaussNewton

SAMPLE = 4096  # rows enough to estimate the units' covariance
WIDE = 512  # a layer wider than this, and than half the sample, has its units costed one by one
RIDGE = 1e-5  # keeps a matrix of float32 sums invertible


class Surgeon:
    """Removes entries of `values` one by one, moving the rest to keep a quadratic cost least.

    `values` is (entries, columns), and an entry's cost is summed over its columns.
    """

    def __init__(self, curvature: np.ndarray, values: np.ndarray) -> None:
        scales = np.sqrt(curvature.diagonal())
        scales = np.maximum(scales, 1e-9 * scales.max(initial=0) + 1e-30)
        outer = np.outer(scales, scales)
        inverse = np.linalg.inv(curvature / outer + RIDGE * np.eye(len(scales))) / outer
        self._inverse = np.asfortranarray(inverse)
        self.values = values.astype(float)
        self.present = np.ones(len(values), bool)

    def costs(self, column_weights: np.ndarray) -> np.ndarray:
        """Hassibi and Stork's saliency, w² / (2 [H⁻¹]qq); infinite for what has gone."""
        diagonal = np.maximum(self._inverse.diagonal(), 1e-300)
        return np.where(self.present, self.values**2 @ column_weights / (2 * diagonal), np.inf)

    def remove(self, entry: int) -> None:
        column = self._inverse[:, entry].copy()
        self.values -= np.outer(column / column[entry], self.values[entry])
        dger(-1 / column[entry], column, column, a=self._inverse, overwrite_a=True)
        self.present[entry] = False
        self.values[entry] = self._inverse[entry] = self._inverse[:, entry] = 0


class DiagonalSurgeon(Surgeon):
    """For so many entries that their covariance can be neither measured nor stored."""

    def __init__(self, curvatures: np.ndarray, values: np.ndarray) -> None:
        self._curvatures = curvatures
        self.values = values.astype(float)
        self.present = np.ones(len(values), bool)

    def costs(self, column_weights: np.ndarray) -> np.ndarray:
        costs = self.values**2 @ column_weights * self._curvatures / 2
        return np.where(self.present, costs, np.inf)

    def remove(self, entry: int) -> None:
        self.present[entry] = False
        self.values[entry] = 0


def smallest_weights(net: Network, count: int) -> Network:
    """A copy without its `count` smallest weights. Other parameters go when no weight is left."""
    sizes = np.full(len(net.mask), np.inf)
    for size, weights in zip(net.views("weights", sizes), net.weights, strict=True):
        size[...] = abs(weights)
    present = np.flatnonzero(net.mask)
    net = net.copy()
    net.cut(present[np.lexsort([abs(net.parameters[present]), sizes[present]])[:count]])
    return net


def least_salient_weights(
    net: Network, examples: Examples, coefficients: np.ndarray, count: int, n_jobs: int | None
) -> Iterator[Network]:
    """Optimal Brain Surgeon: copies with `count` parameters fewer, the most promising first.

    `coefficients` is the curvature of the penalty.
    """
    present = np.flatnonzero(net.mask)
    with GaussNewton(net, examples, net.mask, n_jobs, "Optimal Brain Surgeon") as gauss_newton:
        curvature = gauss_newton.matrix() + np.diag(coefficients[present])
    for rank in range(len(present) - count + 1):
        surgeon = Surgeon(curvature, net.parameters[present, None])
        surgeon.remove(int(np.argsort(surgeon.costs(np.ones(1)))[rank]))
        for _ in range(count - 1):
            surgeon.remove(int(surgeon.costs(np.ones(1)).argmin()))
        pruned = net.copy()
        pruned.parameters[present] = surgeon.values[:, 0]
        pruned.cut(present[~surgeon.present])
        yield pruned


class Removal(NamedTuple):
    price: float  # the cost for each parameter
    layer: int
    units: np.ndarray
    size: int


class UnitSurgery:
    """Removes whole units from some layers, the cheapest first.

    A removed unit is replaced by its least-squares fit on the rest of its layer. Its cost is what
    that fit misses, times the loss's sensitivity to the sums that the unit fed.
    """

    def __init__(
        self, net: Network, examples: Examples, layers: range, random: np.random.Generator
    ) -> None:
        self.net = net = net.copy()
        rows = np.sort(random.choice(examples.n_rows, min(examples.n_rows, SAMPLE), replace=False))
        units = net.units(take(examples.X, rows), n_jobs=1)
        engine = Engine(net)
        shares = examples.weights[rows] if len(examples.weights) else np.ones(len(rows))
        pieces = np.split(rows, range(PIECE, len(rows), PIECE))
        squared_deltas = sum(
            np.square(engine.deltas(examples, p), dtype=float).sum(0) for p in pieces
        )
        self._sensitivity = np.maximum(squared_deltas, 1e-30) / len(rows)
        self._surgeons: dict[int, Surgeon] = {}
        self._means = {}
        self._readers_sensitivity = {}
        self._links = {layer: list(self._links_of(layer)) for layer in layers}
        self._n_own = {layer: self._count_own(layer) for layer in layers}
        self.n_parameters = net.n_parameters
        for layer in layers:
            values = units[:, net.structure.units(layer)].astype(float)
            self._means[layer] = np.average(values, axis=0, weights=shares + 1e-30)
            values = (values - self._means[layer]) * np.sqrt(shares)[:, None]
            live = used_inputs(net) if layer == 0 else np.ones(net.sizes[layer], bool)
            readers = list(self._readers(layer))
            outgoing = np.hstack([net.weights[i][part] for i, part in readers])
            if len(live) > max(WIDE, len(rows) // 2):
                self._surgeons[layer] = DiagonalSurgeon(np.square(values).sum(axis=0), outgoing)
            else:
                self._surgeons[layer] = Surgeon((values * live).T @ (values * live), outgoing)
            self._surgeons[layer].present &= live
            self._readers_sensitivity[layer] = np.hstack(
                [self._sensitivity[net.structure.units(i + 1)] for i, _ in readers]
            )

    def _readers(self, layer: int) -> Iterator[tuple[int, slice]]:
        """Each weight matrix that reads the layer, and which of its rows do."""
        own = self.net.structure.units(layer)
        structure = self.net.structure
        for i in range(layer, len(structure.sources)):
            if structure.sources[i] <= layer:
                first = structure.reads(i).start
                yield i, slice(own.start - first, own.stop - first)

    def cheapest(self, spare_last: bool = True, share: float = 0.0) -> Removal | None:
        """The unit that costs least for each parameter it has, or that `share` of its layer.

        With `spare_last`, a layer that nothing bypasses keeps a unit, so there may be none.
        """
        sources = self.net.structure.sources
        choices = []
        for layer, surgeon in self._surgeons.items():
            needed = spare_last and (layer == 0 or min(sources[layer:]) == layer)
            if surgeon.present.sum() > needed:
                sizes = self._n_own[layer] + sum(m.sum(axis=0) for m in self._links[layer])
                prices = surgeon.costs(self._readers_sensitivity[layer]) / sizes.clip(1)
                units = prices.argsort()[: max(1, int(share * surgeon.present.sum()))]
                choices.append(Removal(prices[units[-1]], layer, units, int(sizes[units].sum())))
        return min(choices, key=lambda choice: choice.price, default=None)

    def remove(self, removal: Removal) -> None:
        """Cut the units' weights. `compact` takes the rest of them out later."""
        for unit in removal.units:
            self._surgeons[removal.layer].remove(unit)
        for mask in self._links[removal.layer]:
            mask[:, removal.units] = False
        self.n_parameters -= removal.size

    def present(self, layer: int) -> np.ndarray:
        return self._surgeons[layer].present

    def remove_cheapest(self, spare_last: bool = True) -> int:
        """Cut one unit off, and return how many parameters it had; 0 if none can go."""
        if removal := self.cheapest(spare_last):
            self.remove(removal)
        return max(removal.size, 1) if removal else 0

    def sensitivities(self, layer: int) -> np.ndarray:
        """What it costs if each of a layer's units is off by 1 in one row, in units of price."""
        return self._surgeons[layer].values ** 2 @ self._readers_sensitivity[layer] / 2

    def _links_of(self, layer: int) -> Iterator[np.ndarray]:
        """The masks of the weights into and out of a layer, with a column for each of its units."""
        masks = self.net.views("weights", self.net.mask)
        yield from (masks[i][part].T for i, part in self._readers(layer))
        yield from masks[layer - 1 : layer] if layer else ()

    def _count_own(self, layer: int) -> np.ndarray:
        """How many biases, gains and cells of tables each of a layer's units has."""
        net = self.net
        counts = np.zeros(self.net.sizes[layer], int)
        for group, units in table_units(net) if layer == 0 else ():
            counts[units] += group.of(net.mask).sum(axis=0)
        for group in net.structure.groups:
            if group.layer == layer and group.kind in ("biases", "gains"):
                counts += group.of(net.mask)
        return counts

    def finish(self) -> Network:
        """The network with the removed units cut off, and the rest making up for them."""
        net = self.net
        masks = net.views("weights", net.mask)
        lower, upper = (net.views("weights", bound) for bound in bounds(net))
        for layer, surgeon in self._surgeons.items():
            first = 0
            for i, part in self._readers(layer):
                weights = surgeon.values[:, first : first + net.sizes[i + 1]] * masks[i][part]
                weights = weights.clip(lower[i][part], upper[i][part])
                net.biases[i][...] += self._means[layer] @ (net.weights[i][part] - weights)
                net.weights[i][part] = weights
                first += net.sizes[i + 1]
        net.cut(~net.mask)
        return net
