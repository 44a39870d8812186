"""`NetRegressor`."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from neurolet.estimators.base import NetEstimator
from neurolet.explain import assessment
from neurolet.explain.jacobian import jacobian
from neurolet.heads.regression import Regression
from neurolet.network.losses import Loss


@dataclass(kw_only=True, repr=False, eq=False)
class NetRegressor(MultiOutputMixin, RegressorMixin, NetEstimator):
    """Predicts one number or several from the rows of a raw table.

    A parameter left at None is chosen from the table; `config_` shows the choice.

    Args:
        {shared}
        loss: "squared_error", "absolute_error", "huber", "poisson", "tweedie", "gamma",
            "squared_log_error", or a `Loss` such as `Loss("quantile", quantile=0.9)`. "auto" is
            a deviance for a target that piles up near zero, and else the squared error.
        exposure: The name or position of a column to which the prediction is proportional.
    """

    loss: str | Loss = "auto"
    exposure: str | int | None = None

    _head_type = Regression

    @available_if(NetEstimator._learns_by_batches)
    def partial_fit(self, X: object, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from one more batch. The first batch, or `fit`, settles how columns are encoded.

        Args:
            X: (rows, columns).
            y: (rows,), or (rows, targets).
            sample_weight: (rows,) weights.

        Returns:
            This estimator.
        """
        return self._partial_fit(X, y, sample_weight)

    def predict_interval(self, X: object, coverage: float = 0.9) -> np.ndarray:
        """Conformal prediction intervals, from the held-out residuals.

        Args:
            X: As in `predict`.
            coverage: The share of new rows whose true value should lie within its bounds.

        Returns:
            (rows, 2), or (rows, targets, 2) with the share holding for each target by itself.
        """
        return assessment.predict_interval(self.model_, X, coverage)

    def jacobian(self, X: object) -> np.ndarray:
        """The prediction's derivative by each column, in the user's units.

        Args:
            X: As in `predict`.

        Returns:
            The shape of `predict`, and then an axis of columns. It is NaN for a category or a
            missing value, and 0 for a column that was left out.
        """
        return jacobian(self.model_, X)
