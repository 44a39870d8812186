"""Noticing that training has blown up."""

import math

import numpy as np

from neurolet.network.network import Network

GROWTH = 1e6  # a loss this many times the first epoch's is garbage, though still finite


class DivergenceError(ValueError, FloatingPointError):
    """Training made the loss or the weights explode."""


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
