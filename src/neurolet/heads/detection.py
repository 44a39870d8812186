"""No target: how well a row fits among normal ones."""

from dataclasses import dataclass
from typing import NoReturn, Self

import numpy as np

from neurolet import checks
from neurolet.heads.head import Head
from neurolet.plain_data import Data


@dataclass(frozen=True)
class Detection(Head):
    """Each logit is the log density under one cluster of normal rows, and the score is the largest.

    A score below `offset` is an outlier, -1; any other row is 1.
    """

    n_clusters: int
    offset: float

    task = "detection"
    output = "linear"
    metric = "log density"
    labels = np.array(["score"])

    @property
    def n_outputs(self) -> int:
        return self.n_clusters

    def values(self, logits: np.ndarray) -> np.ndarray:
        return logits.max(axis=1, keepdims=True)

    def decode(self, logits: np.ndarray) -> np.ndarray:
        return np.where(logits.max(axis=1) < self.offset, -1, 1)

    def _refuse(self, *_: object) -> NoReturn:
        raise ValueError("this needs a model with a target, and a detector has none")

    fit = encode = encode_columns = prior = row_losses = _refuse  # type: ignore[assignment]
    statistics = scores = constant_scores = _refuse  # type: ignore[assignment]

    @classmethod
    def from_data(cls, data: Data) -> Self:
        offset = float(checks.finite("the offset", data["offset"], float))
        return cls(checks.whole("the number of clusters", data["n_clusters"]), offset)
