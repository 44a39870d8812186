"""`NetDetector`."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin

from neurolet import checks
from neurolet.estimators.holder import ModelHolder
from neurolet.explain.alarms import score_contributions
from neurolet.explain.contributions import Contributions
from neurolet.fitting.detection import fit_detector


@dataclass(kw_only=True, repr=False, eq=False)
class NetDetector(OutlierMixin, ModelHolder):
    """Learns what normal rows are like, and flags others.

    Args:
        false_alarm_rate: The share of new normal rows to flag.
        time_ordered: Whether rows are consecutive readings. Each is then scored together with up
            to eight before it in the same call, so that a jump or a small lasting shift counts.
        categorical_features: Names, positions or a mask of the number columns that hold codes.
        random_state: A seed.
        n_jobs: Threads for scoring; by default every core allowed.
    """

    false_alarm_rate: float = 0.01
    time_ordered: bool = False
    categorical_features: ArrayLike | None = None
    random_state: checks.RandomState = None
    n_jobs: int | None = None

    def fit(self, X: object, y: None = None) -> Self:
        """Learn from normal rows, and set `offset_` on held-out ones.

        Args:
            X: (rows, columns) of any kinds: an array, a sparse matrix or any dataframe.
            y: Ignored.

        Returns:
            This estimator.
        """
        self._model = fit_detector(X, self.get_params(deep=False))
        return self

    def score_samples(self, X: object) -> np.ndarray:
        """Each row's log density. Higher is more normal.

        Args:
            X: A table as in `fit`, or a dict of values for a single row.

        Returns:
            (rows,).
        """
        logits = self._logits(X)
        return self._model.head.values(logits)[:, 0]

    def decision_function(self, X: object) -> np.ndarray:
        """`score_samples` less `offset_`, which is negative for an outlier.

        Args:
            X: As in `score_samples`.

        Returns:
            (rows,).
        """
        return self.score_samples(X) - self.offset_

    def contributions(self, X: object) -> Contributions:
        """Each column's part in each row's score. The most negative are behind an alarm.

        Args:
            X: As in `score_samples`.

        Returns:
            `values` (rows, columns), `baseline` (rows,), the `columns`' names, and as `output` each
            row's nearest cluster. `baseline + values.sum(axis=1)` is the score.
        """
        return score_contributions(self.model_, X)

    @property
    def offset_(self) -> float:
        """The score below which `predict` gives -1, for an outlier, in place of 1."""
        return vars(self._fitted.head)["offset"]
