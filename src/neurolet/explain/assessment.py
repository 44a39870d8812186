"""The estimators' methods that rest on held-out predictions: intervals and the threshold."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from neurolet import checks
from neurolet.estimators.explain.explaining import Explaining

HOW_TO_ASSESS = "call model.assess(X, y) with rows that it has not learned from"


class WithIntervals(Explaining):
    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """(rows, 2) bounds that hold the true value in this share of new rows.

        With several targets it is (rows, targets, 2), and the share holds for each by itself.
        """
        parsed = self._parse(X)
        intervals = self.review_.intervals
        if intervals is None:
            raise ValueError(
                f"intervals need held-out rows, and this model has none: {HOW_TO_ASSESS}"
            )
        bounds = intervals.bounds(self._predictor, self.target_, parsed, coverage, self.n_jobs)
        return bounds[:, 0] if self.target_.n_outputs == 1 else bounds


class WithThreshold(Explaining):
    @property
    def threshold_(self) -> float:
        """The probability above which `predict` gives the second class, or a label."""
        if self._predictor and self.target_.output != "sigmoid":
            raise AttributeError("with over two classes there is no threshold: the likeliest wins")
        return self.target_.threshold

    def choose_threshold(
        self,
        *,
        recall: float | None = None,
        miss_cost: float | None = None,
        false_alarm_cost: float = 1.0,
        positive: Any = None,
    ) -> Self:
        """Set `threshold_` from held-out predictions, for a wanted recall or for the least cost.

        `positive` is the class to be caught, by default the second of `classes_`. `predict`, the
        model file and the exports all follow the threshold; probabilities do not change.
        """
        if self._predictor and self.target_.output != "sigmoid":
            raise ValueError(f"a threshold is for two classes, not {len(self.target_.labels)}")
        if (recall is None) == (miss_cost is None):
            raise ValueError("give either recall or miss_cost")
        if (outcomes := self.review_.outcomes) is None:
            raise ValueError(
                f"a threshold needs held-out rows, and there are none: {HOW_TO_ASSESS}"
            )
        labels = self.target_.labels.tolist() if self.target_.binary else []
        if positive is not None and positive not in labels:
            raise ValueError(f"positive must be None or one of {labels}, not {positive!r}")
        first = positive is not None and positive == labels[0]
        if recall is None:
            miss = checks.number("miss_cost", miss_cost, positive=True)
            alarm = checks.number("false_alarm_cost", false_alarm_cost, positive=True)
            threshold = outcomes.threshold_for_cost(*((alarm, miss) if first else (miss, alarm)))
        elif checks.number("recall", recall, positive=True) > 1:
            raise ValueError(f"recall must be at most 1, not {recall!r}")
        else:
            threshold = outcomes.threshold_for_recall(recall, first)
        self.target_ = replace(self.target_, threshold=threshold)
        return self
