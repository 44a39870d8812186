"""Taking dead units out of a network without changing what it computes."""

from collections.abc import Iterator
from itertools import compress

import numpy as np
import scipy.sparse

from neurolet.network.inputs import Inputs
from neurolet.network.network import Network
from neurolet.network.structure import LOOKUPS, Group


def compact(net: Network) -> Network:
    """A copy without the hidden units that cuts have left constant, or with no path to an output.

    Constant units become biases, and emptied layers go. The inputs stay, so the same X fits.
    """
    net = net.copy()
    _fold_constants(net)
    connected = _cut_dead_ends(net)
    connected[: net.sizes[0]] = True
    _cut_unread_tables(net)
    net.training_state = {}
    return net if connected.all() else _with_units(net, connected)


def used_inputs(net: Network) -> np.ndarray:
    """Which of the inputs some weight still reads."""
    used = np.zeros(net.sizes[0], bool)
    for mask, source in zip(net.views("weights", net.mask), net.structure.sources, strict=True):
        if source == 0:
            used |= mask[: len(used)].any(axis=1)
    return used


def _fold_constants(net: Network) -> None:
    varies = np.arange(net.structure.n_units) < net.sizes[0]
    values = net.units(_any_row(net), n_jobs=1)[0]
    masks = zip(net.views("weights", net.mask), net.views("biases", net.mask), strict=True)
    for i, (mask, bias_mask) in enumerate(masks):
        reads = net.structure.reads(i)
        constant = ~varies[reads]
        shift = values[reads][constant] @ net.weights[i][constant]
        net.biases[i][...] += shift
        bias_mask |= shift != 0
        mask[constant] = False
        varies[net.structure.units(i + 1)] = mask.any(axis=0)


def _any_row(net: Network) -> Inputs:
    stage = net.stage
    return Inputs(
        np.zeros((1, stage.dense)),
        np.zeros((1, len(stage.curves))),
        np.zeros((1, len(stage.categories)), np.int32),
        scipy.sparse.csr_array((1, stage.sparse[0])) if stage.sparse else None,
    )


def _cut_dead_ends(net: Network) -> np.ndarray:
    """Cut the weights into units that reach no output, and say which units do reach one."""
    connected = np.arange(net.structure.n_units) >= net.structure.first_units[-2]
    for i, mask in reversed(list(enumerate(net.views("weights", net.mask)))):
        mask &= connected[net.structure.units(i + 1)]
        connected[net.structure.reads(i)] |= mask.any(axis=1)
    return connected


def table_units(net: Network) -> Iterator[tuple[Group, slice]]:
    """Each look-up table, and the inputs that it gives."""
    first = net.stage.dense
    for group in net.structure.groups:
        if group.kind in LOOKUPS:
            yield group, slice(first, first + group.shape[1])
            first += group.shape[1]


def _cut_unread_tables(net: Network) -> None:
    unused = ~used_inputs(net)
    for group, units in table_units(net):
        group.of(net.mask)[:, unused[units]] = False
    if net.stage.scaled:
        net.views("gains", net.mask)[0][unused] = False
    net.cut(~net.mask)


def _with_units(net: Network, keep: np.ndarray) -> Network:
    """The network of the units marked in `keep`, which no other unit may feed."""
    old = net.structure
    layers = [layer for layer in range(len(net.sizes)) if keep[net.structure.units(layer)].any()]
    sources = np.searchsorted(layers, [old.sources[layer - 1] for layer in layers[1:]])
    *hidden, output = (net.activations[layer - 1] for layer in layers[1:])
    small = Network(
        [net.stage, *(int(keep[net.structure.units(layer)].sum()) for layer in layers[1:])],
        hidden,
        output,
        shortcuts=np.minimum(sources, np.arange(len(sources))).tolist(),
        dtype=net.dtype,
        random_state=0,
    )
    small.metadata = net.metadata
    if net._names:
        small.names = list(compress(net.names, keep))
    small.directions = None if net.directions is None else net.directions[keep]
    groups = (group for group in old.groups if group.layer in layers)
    for before, after in zip(groups, small.structure.groups, strict=True):
        for source, target in ((net.parameters, small.parameters), (net.mask, small.mask)):
            values = before.of(source)
            if before.layer:
                values = values[..., keep[net.structure.units(before.layer)]]
            if before.kind == "weights":
                values = values[keep[old.reads(before.layer - 1)]]
            after.of(target)[...] = values if values.size else 0  # else the output is constant
    return small
