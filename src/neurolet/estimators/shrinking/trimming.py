"""Making a network and its encoder smaller together: units, inputs, knots and table rows."""

import numpy as np

from neurolet.architecture.saliency import UnitSurgery
from neurolet.architecture.surgery import compact, table_units, used_inputs
from neurolet.estimators.shrinking.encoders import narrower
from neurolet.network.examples import Examples
from neurolet.network.inputs import Inputs, InputStage
from neurolet.network.network import Network
from neurolet.network.structure import LOOKUPS
from neurolet.tables.encoder import Encoder

LONG_TABLE = 256  # rows; a longer look-up table loses its least useful rows too
KNOT_PRICE = 1.0


def trimmed(
    encoder: Encoder, net: Network, examples: Examples, size: int, random: np.random.Generator
) -> tuple[Encoder, Network]:
    """Remove what costs least for each parameter saved, until `size` are left or nothing can go."""
    surgery = UnitSurgery(net, examples, range(len(net.sizes) - 1), random)
    _shorten_tables(surgery.net, examples.X, size / net.n_parameters)
    prices = _knot_prices(encoder, net, examples.X.positions, surgery.sensitivities(0))
    curve_masks, kept_knots = surgery.net.views("curve", surgery.net.mask), prices >= 0
    curves = np.repeat(np.arange(len(curve_masks)), encoder.n_knots)
    widths, gone = np.array([width for _, width in net.stage.curves], int), 0
    while (excess := surgery.net.n_parameters - gone) > size:
        unit = surgery.cheapest()
        cheaper = np.flatnonzero(kept_knots & (prices < (unit.price if unit else np.inf)))
        if len(cheaper):
            cheaper = cheaper[np.argsort(prices[cheaper])]
            kept_knots[
                cheaper[: np.searchsorted(widths[curves[cheaper]].cumsum(), excess - size) + 1]
            ] = False
        elif unit:
            surgery.remove(unit)
            if unit.layer == 0:
                widths = np.array([mask[0].sum() for mask in curve_masks], int)
        else:
            break
        gone = widths[curves[~kept_knots]].sum()
    net = compact(surgery.finish())
    if encoder.n_sparse and not net.stage.sparse:  # a matrix's columns cannot be left out
        return encoder, net
    net, kept = _on_narrower_stage(net, kept_knots)
    return encoder if encoder.n_sparse else narrower(encoder, kept, kept_knots), net


def _knot_prices(
    encoder: Encoder, net: Network, positions: np.ndarray, sensitivities: np.ndarray
) -> np.ndarray:
    """The cost of a straight line past each knot. It is infinite beside a cheaper one."""
    prices, first = np.full(len(encoder.knots), np.inf), 0
    for (group, units), places in zip(table_units(net), positions.T, strict=False):
        values, n = group.of(net.parameters), group.shape[0]
        knots = encoder.knots[first : first + n, None] / 2  # halved, so differences are finite
        along = (knots[1:-1] - knots[:-2]) / (knots[2:] - knots[:-2])
        bulges = values[1:-1] - values[:-2] - along * (values[2:] - values[:-2])
        below, part = places.astype(int), places % 1
        reach = np.bincount(below, (1 - part) ** 2, n) + np.bincount(below + 1, part**2, n + 1)[:n]
        costs = bulges**2 @ sensitivities[units] * (reach[1:-1] + 0.3) / group.shape[1]
        prices[first + 1 : first + n - 1], first = KNOT_PRICE * costs, first + n
    padded = np.pad(prices, 1, constant_values=np.inf)
    return np.where((prices < padded[:-2]) & (prices <= padded[2:]), prices, np.inf)


def _shorten_tables(net: Network, inputs: Inputs, share: float) -> None:
    """Cut all but the most useful `share` of the rows of each long table."""
    codes = iter(inputs.codes.T)
    for group, units in table_units(net):
        column = next(codes) if group.kind == "category" else None
        if group.kind == "curve" or group.shape[0] <= LONG_TABLE:
            continue
        matrix, mask = inputs.sparse, group.of(net.mask)
        reads = (matrix.indices, matrix.data**2) if column is None else (column, None)
        effects = np.square(group.of(net.parameters) @ net.weights[0][units]).sum(axis=1)
        worth = np.where(mask.any(axis=1), (np.bincount(*reads, len(mask)) + 0.1) * effects, -1)
        mask[np.argsort(-worth)[max(1, int(share * mask.any(axis=1).sum())) :]] = False


def _on_narrower_stage(net: Network, kept_knots: np.ndarray) -> tuple[Network, np.ndarray]:
    """The network without unread inputs, and which dense inputs and tables it still has."""
    used, dense = used_inputs(net), net.stage.dense
    knots = iter(np.split(kept_knots, np.cumsum([n for n, _ in net.stage.curves], dtype=int)))
    tables = [
        (
            group,
            next(knots) if group.kind == "curve" else np.ones(group.shape[0], bool),
            used[units],
        )
        for group, units in table_units(net)
    ]
    curves, categories, sparse = (
        tuple((rows.sum(), read.sum()) for g, rows, read in tables if g.kind == kind and read.any())
        for kind in LOOKUPS
    )
    stage = InputStage(
        used[:dense].sum(), curves, categories, next(iter(sparse), None), net.stage.scaled
    )
    by_input = net.structure.groups[len(tables) : len(tables) + 1 + stage.scaled]

    def narrowed(flat: np.ndarray) -> np.ndarray:
        parts = [group.of(flat)[rows][:, read] for group, rows, read in tables]
        parts += [*(group.of(flat)[used] for group in by_input), flat[by_input[-1].stop :]]
        return np.concatenate([part.ravel() for part in parts])

    changes = {
        "stage": vars(stage),
        "parameters": narrowed(net.parameters),
        "mask": narrowed(net.mask),
    }
    kept = np.append(used[:dense], [read.any() for *_, read in tables]).astype(bool)
    return Network.from_data(net.to_data() | changes), kept
