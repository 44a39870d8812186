"""`NetRegressor`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from neurolet.estimators.base import NetEstimator
from neurolet.estimators.explain.deciding import WithIntervals
from neurolet.estimators.inspection import Derivatives
from neurolet.estimators.scale.methods import NumbersByBatches
from neurolet.estimators.targets import Numbers
from neurolet.network.losses import Loss


@dataclass(kw_only=True, repr=False, eq=False)
class NetRegressor(
    MultiOutputMixin, RegressorMixin, Derivatives, NumbersByBatches, WithIntervals, NetEstimator
):
    """Predicts one number or several from the rows of a raw table.

    loss: "squared_error", "absolute_error", "huber", "poisson", or a `Loss` such as
        `Loss("quantile", quantile=0.9)`.

    The other parameters are those of `NetEstimator`.
    """

    loss: str | Loss = "squared_error"

    target_kind = Numbers

    def _fit_target(self, y: Any, weights: np.ndarray | None) -> Numbers:
        return Numbers.fit(y, Loss.choose(self.loss, "linear"), weights)
