"""Giving a level that training never saw a sensible answer."""

import numpy as np

from neurolet.encoding.categories import OneHot
from neurolet.encoding.encoder import Encoder
from neurolet.network.network import Network


def answer_as_commonest(net: Network, encoder: Encoder) -> None:
    """Make one-hot inputs that are all zero act as the commonest level; no other answer changes.

    In training one of a column's inputs was always 1, so nothing constrained that case.
    """
    block = encoder.block(OneHot)
    slots = encoder.slots(block)
    gains = np.broadcast_to(net.gains.get(0, np.ones(1)), net.stage.width)[:, None]
    starts = np.flatnonzero(np.diff(block.columns, prepend=-1))
    for levels, first_code in zip(np.split(slots, starts[1:]), block.codes[starts], strict=False):
        if first_code != 1 or not gains[levels].all():  # rare levels have trained code 0
            continue
        for weights, biases, source in zip(
            net.weights, net.biases, net.structure.sources, strict=True
        ):
            if source == 0:
                commonest = weights[levels[0]] * gains[levels[0]]
                biases += commonest
                weights[levels] -= commonest / gains[levels]
