"""Inputs with their targets, checked against a network and a loss."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neurolet import checks
from neurolet.kernels import layout
from neurolet.kernels.layout import Goal
from neurolet.network.base import BaseNetwork
from neurolet.network.inputs import Features, check_inputs
from neurolet.network.losses import Loss, LossLike
from neurolet.network.memory import read_only


class Examples:
    """Rows that any network with the same inputs, outputs and dtype as `net` can learn from.

    `targets` is (rows, outputs), or (rows, 1) of class numbers for a softmax output. `weights` has
    mean 1, or is empty if rows count equally.
    """

    def __init__(
        self,
        net: BaseNetwork,
        X: Features,
        y: ArrayLike,
        loss: LossLike = None,
        sample_weight: ArrayLike | None = None,
    ) -> None:
        self.X: Any = X
        self.loss = Loss.choose(loss, net.output)
        self.fits = signature(net)
        code = self.loss.code(net.output)
        self.rows, self.n_rows = check_inputs(X, net.stage, net.dtype)
        if self.n_rows == 0:
            raise ValueError("X has no rows")
        targets = checks.finite("y", y, net.dtype)
        self.targets = _check_targets(targets, self.n_rows, net.sizes[-1], code)
        if self.loss.needs_positive and not self.targets.all():
            row = np.argwhere(self.targets == 0)[0, 0]
            raise ValueError(f"this loss needs targets above 0, but y has 0 in row {row}")
        self.weights = np.empty(0, net.dtype)
        if sample_weight is not None:
            weights = checks.sample_weights(sample_weight, self.n_rows)
            weights = weights / weights.max()
            self.weights = (weights / weights.mean()).astype(net.dtype)
        targets = read_only(self.targets)
        weights = read_only(self.weights)
        self.goal = Goal(targets, self.targets.shape[1], weights, code, self.loss.parameter)

    def like(
        self, net: BaseNetwork, X: Features, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> "Examples":
        """Other rows under the same loss."""
        return Examples(net, X, y, self.loss, sample_weight)

    @property
    def sample_weight(self) -> np.ndarray | None:
        return self.weights if len(self.weights) else None


def signature(net: BaseNetwork) -> tuple:
    """What must agree between a network and examples for the kernels to stay in bounds."""
    stage = net.stage
    tables = tuple((kind, shape[0]) for kind, _, shape in stage.tables)
    return stage.dense, tables, net.sizes[-1], net.output, net.dtype


def _check_targets(y: np.ndarray, n_rows: int, n_outputs: int, loss: int) -> np.ndarray:
    shape = y.shape
    if y.ndim < 2:
        y = y.reshape(1, -1) if n_rows == 1 else y.reshape(-1, 1)
    labels = loss == layout.MULTICLASS and y.shape == (n_rows, 1)
    if y.shape != (n_rows, n_outputs) and not labels:
        raise ValueError(
            f"y has shape {shape}, but there are {n_rows} rows and {n_outputs} outputs"
        )
    if labels:
        bad = (y < 0) | (y >= n_outputs) | (y != np.rint(y))
        wanted = f"class numbers 0 to {n_outputs - 1}"
    elif loss == layout.MULTICLASS:
        bad = (y < 0) | (abs(y.sum(1, keepdims=True) - 1) > 1e-3)
        wanted = "probabilities that sum to 1"
    elif loss == layout.BINARY:
        bad = (y < 0) | (y > 1)
        wanted = "targets from 0 to 1"
    elif loss in (layout.POISSON, layout.TWEEDIE, layout.SQUARED_LOG):
        bad = y < 0
        wanted = "targets of at least 0"
    else:
        return y
    if bad.any():
        row, column = np.argwhere(bad)[0]
        raise ValueError(f"this loss needs {wanted}, but y has {y[row, column]:g} in row {row}")
    return y
