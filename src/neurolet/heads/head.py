"""The interface between a kind of target and everything else."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from neurolet.heads.losses import INVERSE_LINKS
from neurolet.heads.metrics import Scores, Statistics
from neurolet.network.losses import Loss
from neurolet.plain_data import Data

if TYPE_CHECKING:
    import polars as pl

HEADS: dict[str, type["Head"]] = {}


class Head(ABC):
    """A fitted description of a target. Subclasses are frozen dataclasses.

        y --encode--> targets          logits --mean--> the expected targets
                                       logits --values, decode--> the user's answers

    `targets` and `logits` are 2-D, with a row for each row of the table. Logits are a network's
    last sums, before its `output` activation.
    """

    task: ClassVar[str]  # "regression" or "classification": which defaults and estimator apply
    negligible_share: ClassVar[float] = 0.0  # of a constant's loss: less is as good as none
    loss: Loss
    rarity: float = 0.0  # of amounts that are mostly zero, the deviation over the mean; else 0
    labels: np.ndarray  # of the columns of `values`

    def __init_subclass__(cls) -> None:
        HEADS[cls.__name__] = cls

    @classmethod
    @abstractmethod
    def fit(
        cls,
        y: ArrayLike,
        loss: str | Loss | None = None,
        weights: np.ndarray | None = None,
        place: Callable[[int], object] = int,
    ) -> "Head":
        """The head for this y. Rows of weight zero do not count; `place` names one in an error."""

    @property
    @abstractmethod
    def n_outputs(self) -> int: ...

    @property
    @abstractmethod
    def output(self) -> str:
        """The networks' output activation, which is the inverse of the link."""

    @property
    def name(self) -> str:
        """The task, for people to read."""
        return self.task

    @property
    def classes(self) -> list:
        """The labels, if a row has just one of them and y is therefore one column."""
        return []

    @abstractmethod
    def encode(self, y: ArrayLike) -> np.ndarray:
        """The targets for the user's y; a ValueError if it is not of this kind."""

    @abstractmethod
    def encode_columns(self, columns: "pl.DataFrame") -> np.ndarray:
        """The targets for columns of a file, whose types may differ from chunk to chunk."""

    def expand(self, targets: np.ndarray) -> np.ndarray:
        """The targets as (rows, outputs), comparable with `mean`."""
        return targets

    @abstractmethod
    def prior(self, targets: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """(outputs,): the logits of the best constant."""

    def mean(self, logits: np.ndarray) -> np.ndarray:
        return INVERSE_LINKS[self.output](logits)

    @abstractmethod
    def values(self, logits: np.ndarray) -> np.ndarray:
        """(rows, classes or targets): probabilities, or numbers in the user's units."""

    def log_odds(self, logits: np.ndarray) -> np.ndarray:
        """Like `values`, on the scale on which evidence adds up."""
        raise ValueError("log_odds is for classifiers")

    def leading_outputs(self, logits: np.ndarray) -> np.ndarray | None:
        """(rows,): the column of `values` that each prediction is about, if there is one."""
        return np.full(len(logits), len(self.labels) - 1) if self.n_outputs == 1 else None

    def in_units(self, targets: np.ndarray) -> np.ndarray:
        """Encoded targets or their `mean`, in the user's units and within what y can be."""
        return targets

    @abstractmethod
    def decode(self, logits: np.ndarray) -> np.ndarray:
        """What `predict` returns."""

    @property
    @abstractmethod
    def metric(self) -> str:
        """The name of `error`."""

    @abstractmethod
    def row_losses(self, logits: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """(rows,). `truth` is targets, or another model's `mean`."""

    def error(self, mean_loss: float) -> float:
        """The mean of `row_losses`, in the form that people quote."""
        return max(float(mean_loss), 0.0)

    @property
    def estimates_mean(self) -> bool:
        """Whether the loss is least at the target's mean, rather than at a median or quantile."""
        return True

    @abstractmethod
    def statistics(
        self, logits: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> Statistics:
        """Sums over these rows, which can be added to those of other rows."""

    @abstractmethod
    def scores(self, statistics: Statistics) -> Scores: ...

    @abstractmethod
    def constant_scores(self, statistics: Statistics) -> Scores:
        """The scores of the one answer that suits those rows best."""

    def strata(self, targets: np.ndarray) -> np.ndarray | None:
        """(rows,): each row's class, if there are classes for the folds to share out."""
        return None

    def row_weights(
        self, targets: np.ndarray, class_weight: object, counts: np.ndarray | None = None
    ) -> np.ndarray:
        """(rows,): each row's class weight. `counts` are the classes' sizes in the whole table."""
        raise ValueError("class_weight is for classification, but the task is regression")

    def smooth(self, targets: np.ndarray, weights: np.ndarray | None, share: float) -> np.ndarray:
        """Label smoothing: towards the mean, not equal shares, so that rare classes stay rare."""
        if not share:
            return targets
        targets = self.expand(targets)
        mean = np.average(targets, axis=0, weights=weights).astype(targets.dtype)
        return (1 - share) * targets + share * mean

    def calibration(
        self, logits: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """The scale and shift that these held-out logits call for."""
        return 1.0, np.zeros(self.n_outputs)

    def averaging_shift(self, sample: Callable[[], tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        """(outputs,): what undoes any bias from averaging logits.

        `sample` gives some rows' (members, rows, outputs) logits, and their weights.
        """
        return np.zeros(self.n_outputs)

    def to_data(self) -> Data:
        return {"kind": type(self).__name__, **vars(self)}

    @classmethod
    @abstractmethod
    def from_data(cls, data: Data) -> Self:
        """The inverse of `to_data`, which checks everything."""
