"""Networks that are monotonic in some inputs, by the signs of their weights.

Each unit has a direction: 1 if it never falls as the outputs are made to rise, -1 if it never
rises, and 0 if it reads no constrained input. A weight between two directed units has the sign of
their product, and no directed unit feeds an undirected one. With units of both directions, a
network can bend either way although its activations bend only one way.
"""

import numpy as np

from neurolet.network.base import BaseNetwork

RISING = ("gained_silu", "relu", "leaky_relu", "tanh", "sigmoid", "softsign", "linear", "exp")
LARGEST_GAIN = 0.9  # SiLU's slope dips to -0.0998, so a gained SiLU never falls up to this gain
LEAST_INPUT_GAIN = 0.5  # at 0, a few early steps could cut off every path, and so every gradient
DIRECTED_SHARE = 0.5  # of each hidden layer, if some inputs are free; more or less did no better


def constrain(net: BaseNetwork, inputs: np.ndarray) -> None:
    """Make every output rise with the input units marked 1, and fall with those marked -1."""
    for name in set(net.activations).difference(RISING):
        raise ValueError(
            f"{name} units do not always rise, so they cannot honour monotonic_cst: "
            f"use one of {', '.join(map(repr, RISING[:5]))}"
        )
    share = 1 if inputs.all() else DIRECTED_SHARE
    hidden = [np.resize([1, -1], n) * (np.arange(n) < share * n) for n in net.sizes[1:-1]]
    net.directions = np.concatenate([inputs, *hidden, np.ones(net.sizes[-1])]).astype(np.int8)
    net.cut(np.equal(*bounds(net)))
    project(net)


def bounds(net: BaseNetwork) -> np.ndarray:
    """(2, parameters): the least and the most that each may be; for a curve, each of its rises."""
    lower, upper = both = np.full((2, len(net.mask)), np.inf) * [[-1], [1]]
    if (directions := net.directions) is None:
        return both
    first = net.stage.dense
    for group in net.structure.groups:
        directed = directions[net.structure.units(group.layer)] != 0
        if group.kind == "weights":
            sources = directions[net.structure.reads(group.layer - 1), None]
            signs = sources * directions[net.structure.units(group.layer)]
            group.of(lower)[(sources != 0) & (signs >= 0)] = 0
            group.of(upper)[(sources != 0) & (signs <= 0)] = 0
        elif group.kind == "gains":
            group.of(lower)[directed] = 0 if group.layer else LEAST_INPUT_GAIN
            group.of(upper)[directed] = LARGEST_GAIN if group.layer else np.inf
        elif group.kind == "curve":  # its first row stands for its level, which is free
            group.of(lower)[1:, directed[first : (first := first + group.shape[1])]] = 0
    return both


def project(net: BaseNetwork) -> None:
    """Move whatever is out of bounds to the bound."""
    if net.directions is None:
        return
    lower, upper = bounds(net)
    for curve, least in zip(net.views("curve"), net.views("curve", lower), strict=True):
        rising = least[-1] == 0
        curve[:, rising] = np.maximum.accumulate(curve[:, rising])
        least[...] = -np.inf
    net.parameters[:] = net.parameters.clip(lower, upper)
