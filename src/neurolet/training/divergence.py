"""Noticing that training cannot succeed, or has blown up."""

import math
import warnings

import numpy as np

from neurolet.network.examples import Examples
from neurolet.network.network import Network
from neurolet.network.structure import RANGES

GROWTH = 1e6  # a loss this many times the first epoch's is garbage, though still finite
OUT_OF_REACH = 0.1  # of a target's variance; less than this may be noise around the output's limit


class DivergenceError(ValueError, FloatingPointError):
    """Training made the loss or the weights explode."""


def check_reach(net: Network, examples: Examples) -> None:
    """Refuse targets that the output's activation cannot give, unless they barely stray."""
    if net.output not in RANGES:
        return
    low, high = RANGES[net.output]
    targets = examples.targets
    if len(examples.weights):
        targets = targets[examples.weights > 0]
    if low <= targets.min() and targets.max() <= high:
        return
    message = (
        f"a {net.output} output stays within {low:g} to {high:g}, but y runs from "
        f'{targets.min():g} to {targets.max():g}: scale y, or use output="linear"'
    )
    excess = np.square(targets - targets.clip(low, high), dtype=float).mean(axis=0)
    if (excess > OUT_OF_REACH * targets.var(axis=0, dtype=float)).any():
        raise ValueError(message)
    warnings.warn(message, stacklevel=3)


def check_progress(net: Network, losses: list[float]) -> None:
    loss = losses[-1]
    if not (
        math.isfinite(loss)
        and loss <= GROWTH * max(losses[0], 1)
        and np.isfinite(net.parameters).all()
    ):
        raise DivergenceError(
            f"training diverged in epoch {len(losses)} (the loss is {loss:.3g}): "
            "lower the learning rate, or scale the inputs and targets"
        )
