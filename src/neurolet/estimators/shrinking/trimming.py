"""Making a network and its encoder smaller together: units, inputs, knots and table rows."""

import numpy as np

from neurolet.architecture.saliency import UnitSurgery
from neurolet.architecture.surgery import compact, table_units, used_inputs
from neurolet.estimators.shrinking.encoders import narrower
from neurolet.estimators.shrinking.knots import Knots
from neurolet.network.examples import Examples
from neurolet.network.inputs import Inputs, InputStage
from neurolet.network.network import Network
from neurolet.network.structure import LOOKUPS
from neurolet.tables.encoder import Encoder

LONG_TABLE = 256  # rows; a longer look-up table loses its least useful rows too
AT_ONCE = 0.04  # the share of a layer that may go before prices are worked out again


def trimmed(
    encoder: Encoder, net: Network, examples: Examples, size: int, random: np.random.Generator
) -> tuple[Encoder, Network]:
    """Remove what costs least for each parameter saved, until `size` are left or nothing can go."""
    shorter = _with_shorter_tables(net, examples.X, size / net.n_parameters)
    surgery = UnitSurgery(shorter, examples, range(len(net.sizes) - 1), random)
    knots = Knots(encoder, surgery, examples.X.positions)
    while (excess := surgery.n_parameters - knots.n_saved() - size) > 0:
        unit = surgery.cheapest(share=min(AT_ONCE, excess / net.n_parameters))
        if not knots.remove(unit.price if unit else np.inf, excess):
            if unit is None:
                break
            surgery.remove(unit)
    net = compact(surgery.finish())
    if encoder.n_sparse and not net.stage.sparse:  # a matrix's columns cannot be left out
        return encoder, net
    net, kept = _on_narrower_stage(net, knots.kept)
    return encoder if encoder.n_sparse else narrower(encoder, kept, knots.kept), net


def _with_shorter_tables(net: Network, inputs: Inputs, share: float) -> Network:
    """With only the most useful `share` of the rows of each long table."""
    if max(shape[0] for shape in (*net.stage.categories, net.stage.sparse or (0,))) <= LONG_TABLE:
        return net
    net = net.copy()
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
    net.cut(~net.mask)
    return net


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
    stage = InputStage(used[:dense].sum(), curves, categories, next(iter(sparse), None))
    first = net.structure.groups[len(tables)]

    def narrowed(flat: np.ndarray) -> np.ndarray:
        parts = [group.of(flat)[rows][:, read] for group, rows, read in tables]
        parts += [first.of(flat)[used], flat[first.stop :]]
        return np.concatenate([part.ravel() for part in parts])

    changes = {
        "stage": vars(stage),
        "parameters": narrowed(net.parameters),
        "mask": narrowed(net.mask),
    }
    kept = np.append(used[:dense], [read.any() for *_, read in tables]).astype(bool)
    return Network.from_data(net.to_data() | changes), kept
