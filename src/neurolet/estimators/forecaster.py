"""The forecaster."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from neurolet import checks
from neurolet.fitting.forecasters.fit import fit_forecaster
from neurolet.forecasting.forecaster import FittedForecaster
from neurolet.model.rows import refuse_other_order


@dataclass(kw_only=True, repr=False, eq=False)
class NetForecaster(RegressorMixin, BaseEstimator):
    """Forecasts series, or simulates a plant, with networks that read their own outputs.

    It chooses its lags, its scaling and its mix of linear models and networks by backtests.

    Args:
        time_column: The name or position of a column of dates or numbers, in even steps of which
            some may be missing. Without it, rows are consecutive steps.
        series_column: The name or position of the column that tells several series apart.
        random_state: The seed.
        n_jobs: The number of threads; by default, every core.
    """

    time_column: str | int | None = None
    series_column: str | int | None = None
    random_state: checks.RandomState = None
    n_jobs: int | None = None

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def fit(self, X: object, y: ArrayLike) -> Self:
        """Learn from the past. The model keeps each series' last values, to go on from.

        Args:
            X: (rows, columns) of what is known ahead, in any order if there is a time column.
                None if nothing is.
            y: (rows,) or (rows, outputs), with NaN for what was not measured.

        Returns:
            This estimator.
        """
        self._model = fit_forecaster(*_history(X, y), self.get_params())
        return self

    def predict(self, X: object, *, start: tuple | None = None) -> np.ndarray:
        """Go on from the end of training, with no further measurements.

        Args:
            X: (rows, columns) of the future. If `fit` had no X, the number of steps.
            start: Another history to go on from: an (X, y) like those of `fit`.

        Returns:
            (rows,) or (rows, outputs), in the order of X.
        """
        return self._forecast(X, start)

    def predict_interval(
        self, X: object, coverage: float = 0.9, *, start: tuple | None = None
    ) -> np.ndarray:
        """Bounds that widen with the horizon, as the backtests' errors did.

        Args:
            X: As in `predict`.
            coverage: The share of outcomes that they should hold.
            start: As in `predict`.

        Returns:
            (rows, 2) or (rows, outputs, 2): the lower and the upper bound.
        """
        return self._forecast(X, start, coverage)

    def _forecast(self, X: object, start: tuple | None, *coverage: float) -> np.ndarray:
        if start is not None and not (isinstance(start, tuple | list) and len(start) == 2):
            raise ValueError("start must be a pair (X, y)")
        future = np.zeros((checks.whole("the steps", X), 1)) if isinstance(X, Integral) else X
        return self.model_.forecast(future, start and _history(*start), *coverage)[-1]

    @classmethod
    def _around(cls, model: FittedForecaster) -> Self:
        estimator = cls(**model.parameters)
        estimator._model = model
        return estimator

    @property
    def model_(self) -> FittedForecaster:
        """The fitted model: an inner part, which may change between releases."""
        check_is_fitted(self)
        return replace(self._model, parameters=self.get_params())

    @property
    def seasons_(self) -> tuple[int, ...]:
        """The lengths, in steps, of the seasons whose lags are read."""
        return self.model_.features.lags.seasons

    @property
    def n_lags_(self) -> int:
        """How many steps of history are read. A shorter one is padded."""
        return self.model_.features.lags.count

    @property
    def mixing_(self) -> dict[str, np.ndarray]:
        """The weights of each design that was kept, at 1, 2, 4... steps ahead."""
        designs = np.array([member.design for member in self.model_.members])
        return {name: self._model.mixing @ (designs == name) for name in designs.tolist()}


def _history(X: object, y: ArrayLike) -> tuple[object, ArrayLike]:
    refuse_other_order(X, y=y)
    return np.zeros((len(np.asarray(y)), 1)) if X is None else X, y
