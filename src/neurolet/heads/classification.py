"""Targets that are classes: one of two, one of many, or several labels at once."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import entr, expit, logit

from neurolet import checks
from neurolet.heads import calibration
from neurolet.heads.head import Head
from neurolet.heads.losses import LARGEST_LOG_LOSS, binary_log_loss, log_probabilities
from neurolet.heads.metrics import Scores, Statistics, merge_ranks, rare_class
from neurolet.heads.reading import as_array, as_labels, distinct_labels
from neurolet.io.cells import cells_of, level_of
from neurolet.io.column import Column
from neurolet.io.kinds import CATEGORY
from neurolet.network.losses import Loss
from neurolet.plain_data import Data, from_plain, to_plain

if TYPE_CHECKING:
    import polars as pl

MAX_CLASSES = 10_000
UNKNOWN = -1  # the target of a class that the model never met
_NO_AND_YES = np.array([-1.0, 1.0])


@dataclass(frozen=True)
class Classification(Head):
    """What they share. The targets are (rows, 1) of places among `labels`, but for `Multilabel`."""

    labels: np.ndarray

    task = "classification"
    loss = Loss("cross_entropy")
    metric = "log loss"
    negligible_share = 0.03  # below it, log loss only tells how sure the right answers are

    @classmethod
    def fit(
        cls,
        y: ArrayLike,
        loss: str | Loss | None = None,
        weights: np.ndarray | None = None,
        place: Callable[[int], object] = int,
    ) -> "Classification":
        if loss is not None:
            raise ValueError("loss (--loss) is for regression, but the task is classification")
        if as_array(y).shape[1:] == (1,):
            from sklearn.exceptions import DataConversionWarning

            message = "A column-vector y was passed when a 1d array was expected"
            warnings.warn(message, DataConversionWarning, 4)
        values = as_labels(y)
        if values.ndim == 2:
            return Multilabel(np.arange(values.shape[1]))
        labels = distinct_labels(values)
        if labels.dtype.kind == "f" and (labels != np.floor(labels)).any():
            raise ValueError("Unknown label type: y holds continuous numbers; use NetRegressor")
        if len(labels) < 2:
            raise ValueError(
                f"y has only one class, {labels.tolist()[0]!r}; a classifier needs two"
            )
        if len(labels) > MAX_CLASSES:
            raise ValueError(f"y has {len(labels):,} classes; the limit is {MAX_CLASSES:,}")
        return Binary(labels) if len(labels) == 2 else Multiclass(labels)

    @property
    def n_outputs(self) -> int:
        return len(self.labels)

    @property
    def classes(self) -> list:
        return self.labels.tolist()

    def encode(self, y: ArrayLike) -> np.ndarray:
        targets = self.encode_or_unknown(y)
        if targets[row := targets.argmin(), 0] == UNKNOWN:
            label = as_labels(y).tolist()[row]
            raise ValueError(
                f"y has the class {label!r} in row {row}, which the model does not know"
            )
        return targets

    def encode_or_unknown(self, y: ArrayLike) -> np.ndarray:
        if (values := as_labels(y)).ndim != 1:
            raise ValueError(f"y has shape {values.shape}, but the model has one target")
        places = {label: i for i, label in enumerate(self.labels.tolist())}
        return np.array([places.get(v, UNKNOWN) for v in values.tolist()], np.float32)[:, None]

    def encode_columns(self, columns: "pl.DataFrame") -> np.ndarray:
        """Labels are matched as a category's levels are. Any other is UNKNOWN."""
        texts, index = cells_of("y", columns.to_series()).indexed()
        known = Column("y", CATEGORY, levels=tuple(map(level_of, self.labels)))
        return np.array([known.code_of(t) - 1 for t in texts], np.float32)[index, None]

    def strata(self, targets: np.ndarray) -> np.ndarray | None:
        return targets[:, 0].astype(int)

    def row_weights(
        self, targets: np.ndarray, class_weight: object, counts: np.ndarray | None = None
    ) -> np.ndarray:
        classes = targets[:, 0].astype(int)
        if not isinstance(class_weight, dict):
            checks.one_of("class_weight, if not a dict,", class_weight, ["balanced"])
            counts = np.bincount(classes) if counts is None else counts
            return counts.sum() / np.count_nonzero(counts) / counts[classes]
        labels = self.labels.tolist()
        if set(class_weight) - set(labels) and (unweighted := set(labels) - set(class_weight)):
            raise ValueError(f"the classes {sorted(unweighted)} are not in class_weight")
        weights = [checks.number("class_weight", class_weight.get(label, 1)) for label in labels]
        return np.array(weights)[classes]

    def values(self, logits: np.ndarray) -> np.ndarray:
        return self.mean(logits)

    def calibration(
        self, logits: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> tuple[float, np.ndarray]:
        return calibration.scale_and_shift(self, logits, targets, weights)

    def statistics(
        self, logits: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> Statistics:
        """An UNKNOWN class counts as a wrong answer."""
        classes = targets[:, 0].astype(int)
        known = classes != UNKNOWN
        right = known & (self.decode(logits) == self.labels[classes])
        losses = np.where(known, self.row_losses(logits, targets), LARGEST_LOG_LOSS)
        statistics = Statistics.of(weights, right=right, loss=losses)
        n_places = len(self.labels) + 1  # the last is for unknown classes
        statistics.sums["y"] = np.bincount(classes % n_places, weights, n_places)
        statistics.sums["found"] = np.bincount(classes % n_places, weights * right, n_places)
        return statistics

    def to_data(self) -> Data:
        dtype = self.labels.dtype
        name = dtype.kind if dtype.kind in "SUT" else dtype.str
        return super().to_data() | {"labels": to_plain(self.labels.tolist()), "dtype": name}

    @classmethod
    def from_data(cls, data: Data) -> Self:
        dtype = np.dtype(str(data["dtype"]))
        if dtype.kind not in "biufOSUTMm":
            raise ValueError("the classes are of an unknown type")
        # Text takes its width from the labels, as a stated width could be any size.
        labels = np.array(from_plain(data["labels"]), dtype.kind if dtype.kind in "SU" else dtype)
        if labels.ndim != 1 or not 2 <= len(labels) == len(set(labels.tolist())):
            raise ValueError("a classifier needs a list of at least two distinct classes")
        return cls(labels)


@dataclass(frozen=True)
class Multiclass(Classification):
    """One of three classes or more: a softmax."""

    output = "softmax"

    @property
    def name(self) -> str:
        return f"{len(self.labels):,}-way classification"

    def log_odds(self, logits: np.ndarray) -> np.ndarray:
        return log_probabilities(logits)

    def leading_outputs(self, logits: np.ndarray) -> np.ndarray:
        return logits.argmax(axis=1)

    def expand(self, targets: np.ndarray) -> np.ndarray:
        return (targets == np.arange(self.n_outputs, dtype=targets.dtype)).astype(targets.dtype)

    def prior(self, targets: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        counts = np.bincount(targets[:, 0].astype(int), _counts(targets, weights), self.n_outputs)
        logs = np.log(counts + 0.5)
        return logs - logs.mean()

    def decode(self, logits: np.ndarray) -> np.ndarray:
        return self.labels[logits.argmax(axis=1)]

    def row_losses(self, logits: np.ndarray, truth: np.ndarray) -> np.ndarray:
        logs = log_probabilities(logits)
        if truth.shape[1] == 1:
            return -np.take_along_axis(logs, truth.astype(int), axis=1)[:, 0]
        return -(truth * logs).sum(axis=1)

    def scores(self, statistics: Statistics) -> Scores:
        shares = statistics.mean("y")
        recalls = statistics.mean("found")[shares > 0] / shares[shares > 0]
        return _scores(statistics, balanced_accuracy=float(recalls.mean()))

    def constant_scores(self, statistics: Statistics) -> Scores:
        shares = statistics.mean("y")
        return _constant_scores(shares, balanced_accuracy=1 / np.count_nonzero(shares))


@dataclass(frozen=True)
class YesOrNo(Classification):
    """Sigmoid outputs, each of which says yes above the probability `threshold`."""

    threshold: float = 0.5

    output = "sigmoid"

    def prior(self, targets: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        counts = _counts(targets, weights)
        return logit(((counts[:, None] * targets).sum(axis=0) + 0.5) / (counts.sum() + 1))

    def log_odds(self, logits: np.ndarray) -> np.ndarray:
        return logits

    def decisions(self, logits: np.ndarray) -> np.ndarray:
        return (expit(logits) > self.threshold).astype(int)

    def row_losses(self, logits: np.ndarray, truth: np.ndarray) -> np.ndarray:
        return binary_log_loss(logits, truth).mean(axis=1)

    def averaging_shift(self, sample: Callable[[], tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        return calibration.rate_keeping_shift(*sample())

    @classmethod
    def from_data(cls, data: Data) -> Self:
        threshold = checks.number("threshold", data["threshold"], below=1)
        return replace(super().from_data(data), threshold=threshold)


@dataclass(frozen=True)
class Binary(YesOrNo):
    """One of two classes. The one output is for the second."""

    n_outputs = 1
    name = "binary classification"

    def __post_init__(self) -> None:
        if len(self.labels) != 2:
            raise ValueError(f"a binary target has two classes, not {len(self.labels)}")

    def log_odds(self, logits: np.ndarray) -> np.ndarray:
        return logits * _NO_AND_YES

    def values(self, logits: np.ndarray) -> np.ndarray:
        return self.mean(logits * _NO_AND_YES)

    def decode(self, logits: np.ndarray) -> np.ndarray:
        return self.labels[self.decisions(logits)[:, 0]]

    def statistics(
        self, logits: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> Statistics:
        ranks = merge_ranks(np.vstack([logits.T, weights * (targets.T == [[0], [1]])]))
        return replace(super().statistics(logits, targets, weights), ranks=ranks)

    def scores(self, statistics: Statistics) -> Scores:
        return _rare_first(statistics, _scores(statistics, **statistics.ranking_scores()))

    def constant_scores(self, statistics: Statistics) -> Scores:
        ranking = statistics.unranked().ranking_scores()
        return _rare_first(statistics, _constant_scores(statistics.mean("y"), **ranking))


@dataclass(frozen=True)
class Multilabel(YesOrNo):
    """Several labels at once. y and the targets are (rows, labels) of 0 and 1."""

    name = "multilabel classification"

    @property
    def classes(self) -> list:
        return []

    def encode(self, y: ArrayLike) -> np.ndarray:
        if (values := as_labels(y)).shape[1:] != (self.n_outputs,):
            raise ValueError(f"y has shape {values.shape}, but there are {self.n_outputs} labels")
        for row, _ in np.argwhere((values != 0) & (values != 1)):
            raise ValueError(
                f"a 2-D y must hold only 0 and 1 (multilabel), but row {row} is {values[row]}"
            )
        return values.astype(np.float32)

    encode_or_unknown = encode

    def encode_columns(self, columns: "pl.DataFrame") -> np.ndarray:
        return self.encode(columns.to_numpy())

    def strata(self, targets: np.ndarray) -> None:
        return None

    def row_weights(
        self, targets: np.ndarray, class_weight: object, counts: np.ndarray | None = None
    ) -> np.ndarray:
        from sklearn.utils.class_weight import compute_sample_weight

        return compute_sample_weight(class_weight, targets.astype(int))

    def decode(self, logits: np.ndarray) -> np.ndarray:
        return self.decisions(logits)

    def statistics(
        self, logits: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> Statistics:
        right = self.decode(logits) == targets
        return Statistics.of(weights, right=right, loss=self.row_losses(logits, targets), y=targets)

    def scores(self, statistics: Statistics) -> Scores:
        return _scores(statistics)

    def constant_scores(self, statistics: Statistics) -> Scores:
        shares = statistics.mean("y")
        return _constant_scores(np.stack([1 - shares, shares]))


def _counts(targets: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Weights that count rows, so that a prior can give each class half a row more."""
    return np.ones(len(targets)) if weights is None else weights / (weights.mean() or 1)


def _scores(statistics: Statistics, **others: float | None) -> Scores:
    accuracy = float(statistics.mean("right").mean())
    return {"accuracy": accuracy, **others, "log_loss": float(statistics.mean("loss"))}


def _rare_first(statistics: Statistics, scores: Scores) -> Scores:
    """Accuracy comes last if a class is so rare that always denying it would score well."""
    if rare_class(*statistics.mean("y")[:2]) is not None:
        scores["accuracy"] = scores.pop("accuracy")
    return scores


def _constant_scores(shares: np.ndarray, **others: float | None) -> Scores:
    accuracy = float(shares.max(axis=0).mean())
    return {"accuracy": accuracy, **others, "log_loss": float(entr(shares).sum(axis=0).mean())}
