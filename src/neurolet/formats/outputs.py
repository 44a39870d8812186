"""What each kind of `Head` asks of an exporter."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from neurolet.heads.classification import Binary, Multiclass, Multilabel
from neurolet.heads.detection import Detection
from neurolet.heads.regression import Regression

LEAST_LOGIT = -745.0  # whose probability is the smallest double


class Output(NamedTuple):
    """The values are link(logits), and for a regressor that × scale + centre."""

    link: str  # the name of an activation
    n_values: int
    scale: np.ndarray | None = None
    centre: np.ndarray | float = 0.0
    flat: bool = False  # whether the one value of a row stands by itself
    labels: np.ndarray | None = None  # if one of them is chosen
    threshold: float | None = None  # if each logit says yes or no: the value that means yes
    largest_logit: float = np.inf
    pooled: bool = False  # whether only the largest logit counts

    @property
    def is_binary(self) -> bool:
        """Whether one logit z gives two values: link(-z) and link(z)."""
        return self.labels is not None and self.threshold is not None and not self.pooled

    @property
    def name(self) -> str:
        """Of the values."""
        return "score" if self.pooled else "probabilities" if self.n_decisions else "prediction"

    @property
    def n_decisions(self) -> int:
        return 1 if self.labels is not None else self.n_values * (self.threshold is not None)

    @property
    def threshold_logit(self) -> float:
        threshold = self.threshold or 0.0
        return max(float(logit(threshold)), LEAST_LOGIT) if self.link == "sigmoid" else threshold


class Answers(NamedTuple):
    values: np.ndarray  # (rows, values): probabilities, or numbers in the user's units
    decisions: np.ndarray  # (rows, decisions): a class's place, a 0 or 1 a label, or nothing

    @classmethod
    def of(cls, values: np.ndarray, predicted: np.ndarray, output: Output) -> "Answers":
        """From values and what `predict` gives."""
        if output.labels is not None:
            places = {label: i for i, label in enumerate(output.labels.tolist())}
            predicted = np.array([places.get(label, -1) for label in predicted.tolist()])
        decisions = predicted.reshape(len(values), -1)[:, : output.n_decisions]
        return cls(values.reshape(len(values), -1).astype(float), decisions)


def _regression(head: Regression) -> Output:
    largest = head.largest_logit if head.output == "exp" else np.inf
    scaling = head.scale, head.centre
    return Output(head.output, head.n_outputs, *scaling, head.flat, largest_logit=largest)


def _detection(head: Detection) -> Output:
    decision = np.array([-1, 1]), float(np.nextafter(head.offset, -np.inf))
    return Output(head.output, 1, np.ones(1), np.zeros(1), True, *decision, pooled=True)


OUTPUTS: dict[type, Callable[..., Output]] = {
    Regression: _regression,
    Detection: _detection,
    Binary: lambda h: Output(h.output, 2, labels=h.labels, threshold=h.threshold),
    Multiclass: lambda h: Output(h.output, h.n_outputs, labels=h.labels),
    Multilabel: lambda h: Output(h.output, h.n_outputs, threshold=h.threshold),
}
