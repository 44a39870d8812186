"""`NetClassifier`."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from neurolet import cluster
from neurolet.estimators.base import NetEstimator
from neurolet.explain import assessment
from neurolet.heads.classification import Classification


@dataclass(kw_only=True, repr=False, eq=False)
class NetClassifier(ClassifierMixin, NetEstimator):
    """Classifies the rows of a raw table: two classes, many, or several labels at once.

    A parameter left at None is chosen from the table; `config_` shows the choice.

    Args:
        {shared}
        class_weight: "balanced", or a dict from class to weight. It shifts the probabilities too.
    """

    class_weight: str | dict | None = None

    _head_type = Classification

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @available_if(NetEstimator._learns_by_batches)
    def partial_fit(
        self,
        X: object,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn from one more batch. The first batch, or `fit`, settles how columns are encoded.

        Args:
            X: (rows, columns).
            y: (rows,), or (rows, labels) of 0 and 1.
            classes: Every class that may come. A model's first call needs it.
            sample_weight: (rows,) weights.

        Returns:
            This estimator.
        """
        if np.shape(y)[1:] not in ((), (1,)):
            return self._partial_fit(X, y, sample_weight)
        head = None if classes is None else Classification.fit(classes)
        if not self.__sklearn_is_fitted__() and not head:
            raise ValueError("the first call of partial_fit needs classes=, all that may come")
        if head and hasattr(self, "classes_") and head.labels.tolist() != self.classes_.tolist():
            raise ValueError(f"classes={classes!r} differs from the model's, {self.classes_}")
        return self._partial_fit(X, y, sample_weight, head)

    def predict_proba(self, X: object) -> np.ndarray:
        """Each class's probability.

        Args:
            X: As in `predict`.

        Returns:
            (rows, classes), in the order of `classes_`.
        """
        if cluster.is_dask_frame(X):
            return cluster.over_partitions(X, self.model_, "predict_proba")
        logits = self._logits(X)
        return self._model.head.values(logits)

    def choose_threshold(
        self,
        *,
        recall: float | None = None,
        miss_cost: float | None = None,
        false_alarm_cost: float = 1.0,
        positive: object = None,
    ) -> Self:
        """Set `threshold_` from the held-out predictions, for a recall or for the least cost.

        `predict`, the model file and the exports follow it; probabilities do not change.
        `recall_intervals_` says how uncertain the recall is.

        Args:
            recall: The share of new cases to catch.
            miss_cost: Instead, the cost of a missed case.
            false_alarm_cost: The cost of a false alarm.
            positive: The class to catch; by default the second of `classes_`.

        Returns:
            This estimator.
        """
        wanted = recall, miss_cost, false_alarm_cost, positive
        self._model = assessment.choose_threshold(self.model_, *wanted)
        return self

    @property
    def classes_(self) -> np.ndarray:
        """(classes,): the labels, in rising order."""
        return vars(self.target_)["labels"]

    @property
    def threshold_(self) -> float:
        """The probability above which `predict` gives the second class, or a label."""
        if "threshold" not in vars(self.target_):
            raise AttributeError("with over two classes there is no threshold: the likeliest wins")
        return vars(self.target_)["threshold"]

    @property
    def recall_intervals_(self) -> dict[object, tuple[float, float]]:
        """For each class, 90% bounds on its recall on new rows, at `threshold_`."""
        if (outcomes := self.model_.diagnostics.outcomes) is None:
            raise AttributeError("no rows were held out: call assess(X, y) with new ones")
        bounds = outcomes.recall_intervals(self.threshold_).tolist()
        return dict(zip(self.target_.classes or (0, 1), map(tuple, bounds), strict=True))
