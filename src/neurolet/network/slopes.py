"""The slopes of activations, for code outside the kernels."""

import numpy as np
from numpy import ndarray

from neurolet.kernels.activations import fill_slopes
from neurolet.network.base import BaseNetwork
from neurolet.network.inputs import Features
from neurolet.network.memory import with_slack
from neurolet.network.structure import HIDDEN


def activation_slopes(name: str, sums: ndarray, gains: ndarray | None = None) -> ndarray:
    """∂output/∂sum at `sums`, (rows, units). Not for softmax, whose units interact."""
    slopes = with_slack(sums.ravel(), sums.dtype)
    each_gain = slopes if gains is None else with_slack(np.tile(gains, len(sums)), sums.dtype)
    fill_slopes(HIDDEN[name], slopes, each_gain, sums.size)
    return slopes[: sums.size].reshape(sums.shape)


def output_slopes(net: BaseNetwork, X: Features) -> ndarray:
    """∂output/∂sum of each output unit, (rows, outputs)."""
    return activation_slopes(net.output, net.predict(X, raw=True, n_jobs=1))


def output_deltas(net: BaseNetwork, X: Features, outputs: ndarray, errors: ndarray) -> ndarray:
    """From ∂loss/∂output to ∂loss/∂sum in the last layer, each (rows, outputs)."""
    if net.output == "softmax":
        return outputs * (errors - (errors * outputs).sum(axis=1, keepdims=True))
    return errors if net.output == "linear" else errors * output_slopes(net, X)
