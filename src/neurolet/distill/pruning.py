"""Making a network and its encoder smaller together: units, inputs, knots and table rows."""

import numpy as np

from neurolet.architecture.saliency import UnitSurgery
from neurolet.architecture.surgery import compact, table_units, used_inputs
from neurolet.distill.table_rows import TableRows
from neurolet.encoding.encoder import Encoder
from neurolet.network.examples import Examples
from neurolet.network.inputs import InputStage
from neurolet.network.network import Network
from neurolet.network.structure import LOOKUPS

AT_ONCE = 0.04  # the share of a layer that may go before prices are worked out again


def pruned(
    encoder: Encoder, net: Network, examples: Examples, size: int, random: np.random.Generator
) -> tuple[Encoder, Network]:
    """Remove what costs least for each parameter saved, until `size` are left or nothing can go."""
    surgery = UnitSurgery(net, examples, range(len(net.sizes) - 1), random)
    rows = TableRows(encoder, surgery, examples.X)
    while (excess := surgery.n_parameters - rows.n_saved() - size) > 0:
        units = surgery.cheapest(share=min(AT_ONCE, excess / net.n_parameters))
        if not rows.remove(units.price if units else np.inf, excess):
            if units is None:
                break
            surgery.remove(units)
    net = compact(surgery.finish())
    kept_rows = rows.kept()
    if encoder.n_sparse and not net.stage.sparse:  # a matrix's columns cannot be left out
        return encoder, net
    kept_knots = np.concatenate([np.empty(0, bool), *kept_rows[: len(encoder.n_knots)]])
    net, kept = _on_narrower_stage(net, kept_rows)
    return encoder.narrowed(kept, kept_knots), net


def _on_narrower_stage(net: Network, kept_rows: list[np.ndarray]) -> tuple[Network, np.ndarray]:
    """The network without unread inputs, and which dense inputs and tables it still has."""
    used = used_inputs(net)
    dense = net.stage.dense
    tables = []
    for (group, units), rows in zip(table_units(net), kept_rows, strict=True):
        if group.kind != "curve":  # codes and sparse columns keep their numbers, so rows are cut
            group.of(net.mask)[~rows] = False
            rows = np.ones_like(rows)
        tables.append((group, rows, used[units]))
    net.cut(~net.mask)
    curves, categories, sparse = (
        tuple((rows.sum(), read.sum()) for g, rows, read in tables if g.kind == kind and read.any())
        for kind in LOOKUPS
    )
    stage = InputStage(used[:dense].sum(), curves, categories, next(iter(sparse), None))
    first = net.structure.groups[len(tables)]

    def narrowed(flat: np.ndarray) -> np.ndarray:
        parts = [group.of(flat)[rows][:, read] for group, rows, read in tables]
        parts += [first.of(flat)[used], flat[first.stop :]]
        return np.concatenate([part.ravel() for part in parts])

    flat = {"parameters": narrowed(net.parameters), "mask": narrowed(net.mask)}
    if net.directions is not None:
        flat["directions"] = np.delete(net.directions, np.flatnonzero(~used))
    kept = np.append(used[:dense], [read.any() for *_, read in tables]).astype(bool)
    return Network.from_data(net.to_data() | flat | {"stage": vars(stage)}), kept
