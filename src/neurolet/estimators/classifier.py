"""`NetClassifier`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.class_weight import compute_sample_weight

from neurolet import checks, cluster
from neurolet.estimators.base import NetEstimator
from neurolet.estimators.explain.deciding import WithThreshold
from neurolet.estimators.scale.methods import ClassesByBatches
from neurolet.estimators.targets import Classes


@dataclass(kw_only=True, repr=False, eq=False)
class NetClassifier(ClassifierMixin, WithThreshold, ClassesByBatches, NetEstimator):
    """Classifies the rows of a raw table: two classes, many, or several labels at once.

    class_weight: "balanced", or a dict from class to weight. It shifts the probabilities too.

    The other parameters are those of `NetEstimator`.
    """

    class_weight: Any = None

    target_kind = Classes

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _fit_target(self, y: Any, weights: np.ndarray | None) -> Classes:
        return Classes.fit(y)

    def _weigh_rows(
        self, target: Classes, targets: np.ndarray, weights: np.ndarray | None
    ) -> np.ndarray | None:
        if self.class_weight is None:
            return weights
        labels = (
            targets.astype(int) if target.multilabel else target.labels[targets[:, 0].astype(int)]
        )
        by_class = compute_sample_weight(self.class_weight, labels)
        if (by_class < 0).any():
            raise ValueError(f"class_weight must not be negative: {self.class_weight!r}")
        return checks.sample_weights(
            by_class if weights is None else by_class * weights, len(labels)
        )

    @property
    def classes_(self) -> np.ndarray:
        return self.target_.labels

    def predict_proba(self, X: Any) -> np.ndarray:
        """(rows, classes), in the order of `classes_`."""
        if cluster.is_dask_frame(X):
            return cluster.over_partitions(X, self, "predict_proba")
        raw = self._raw(X)
        return self.target_.probabilities(raw)
