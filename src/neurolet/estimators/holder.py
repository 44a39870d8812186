"""What every estimator does with the `FittedModel` that it holds."""

import warnings
from dataclasses import replace
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, estimator_html_repr

from neurolet import cluster
from neurolet.encoding.encoder import Encoder
from neurolet.encoding.sources import source_of
from neurolet.explain import display, drift, ranges
from neurolet.explain.drift import Drift
from neurolet.model.fitted import FittedModel
from neurolet.network.network import Network
from neurolet.plain_data import Data


class ModelHolder(BaseEstimator):
    """Each fit replaces `_model` in one step, so one that fails leaves the earlier model whole."""

    _model: FittedModel
    n_jobs: int | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def _html_repr(self) -> str:
        """scikit-learn's display in a notebook, and then what was learned."""
        learned = display.as_html(self._model) if self.__sklearn_is_fitted__() else ""
        return estimator_html_repr(self) + learned

    def predict(self, X: object) -> np.ndarray:
        """Answer each row.

        Args:
            X: A table as in `fit`, a dict of values for a single row, or a Dask DataFrame.

        Returns:
            (rows,), or (rows, targets) if y was 2-D; lazily, for a Dask DataFrame.
        """
        if cluster.is_dask_frame(X):
            return cluster.over_partitions(X, self.model_, "predict")
        logits = self._logits(X)
        return self._model.head.decode(logits)

    def _logits(self, X: object) -> np.ndarray:
        ensemble = self._fitted.ensemble
        try:
            logits = ensemble.logits(X, self.n_jobs)
        except ValueError as error:
            raise self._naming_me(error) from None
        if ensemble.encoder.named:
            if isinstance(X, (np.ndarray, list, tuple)) and source_of(X).names is None:
                self._warn_of_names("does not have valid feature names", "with")
        elif hasattr(X, "columns") and source_of(X).names is not None:
            self._warn_of_names("has feature names", "without")
        return logits

    def _warn_of_names(self, fact: str, fitted: str) -> None:
        """In scikit-learn's words, since columns are then matched by position."""
        message = f"X {fact}, but {type(self).__name__} was fitted {fitted} feature names"
        warnings.warn(message, UserWarning, 4)

    def _naming_me(self, error: ValueError) -> ValueError:
        """scikit-learn's conventions have an error about X name the estimator."""
        error.args = (str(error).replace("the model is", f"{type(self).__name__} is"),)
        return error

    def out_of_range(self, X: object, *, by_column: bool = False) -> np.ndarray:
        """Flag a number beyond its training range, an unseen level, or a first missing value.

        Args:
            X: (rows, columns).
            by_column: Whether to flag cells instead of rows.

        Returns:
            Booleans, (rows,) or (rows, columns).
        """
        return ranges.out_of_range(self.model_, X, by_column)

    def drift(self, X: object) -> dict[str, Drift]:
        """Compare a batch with the training rows, column by column and in its predictions.

        Args:
            X: (rows, columns).

        Returns:
            A `Drift(distance, drifted)` for each used column and "(prediction)", largest first.
        """
        return drift.drift(self.model_, X)

    def to_data(self) -> Data:
        """Describe the fitted model.

        Returns:
            Dicts, lists, numbers, text and arrays: what `save` writes.
        """
        return self.model_.to_data()

    @classmethod
    def from_data(cls, data: Data) -> Self:
        """The inverse of `to_data`.

        Args:
            data: What `to_data` returned.

        Returns:
            A fitted estimator.
        """
        return cls._around(FittedModel.from_data(data))

    @classmethod
    def _around(cls, model: FittedModel) -> Self:
        estimator = cls(**model.parameters)
        estimator._model = model
        return estimator

    @property
    def _fitted(self) -> FittedModel:
        if "_model" not in self.__dict__:
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet: call fit first")
        return self._model

    @property
    def model_(self) -> FittedModel:
        """The fitted model: an inner part, which may change between releases."""
        return replace(self._fitted, parameters=self.get_params(deep=False))

    @property
    def metadata_(self) -> Data:
        """A dict of your own, which is saved with the model."""
        return self._fitted.metadata

    @metadata_.setter
    def metadata_(self, metadata: Data) -> None:
        self._model = replace(self._fitted, metadata=dict(metadata))

    @property
    def networks_(self) -> tuple[Network, ...]:
        """The members. Their weights may be edited in place, but they cannot be replaced."""
        return self._fitted.ensemble.networks

    @property
    def encoder_(self) -> Encoder:
        """Each column's type, and how it becomes the networks' inputs."""
        return self._fitted.encoder

    @property
    def n_parameters_(self) -> int:
        """Every learned number, embedding tables included."""
        return self._fitted.n_parameters

    @property
    def n_features_in_(self) -> int:
        """The number of columns."""
        return self.encoder_.n_columns

    @property
    def feature_names_in_(self) -> np.ndarray:
        """(columns,): their names, if they had any."""
        if not self.encoder_.named:
            raise AttributeError("the model was fitted on an array, whose columns have no names")
        return np.array([column.name for column in self.encoder_.columns], object)

    @property
    def left_out_(self) -> dict[str, str]:
        """Why each unused column is unused."""
        return self._fitted.left_out
