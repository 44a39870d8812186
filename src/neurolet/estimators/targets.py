"""From the user's targets to a network's, and from its raw outputs back to answers."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit, softmax
from sklearn.exceptions import DataConversionWarning

from neurolet import checks
from neurolet.io.cells import cells_of
from neurolet.io.kinds import NUMBER, Spelling
from neurolet.network.inputs import is_sparse
from neurolet.network.losses import Loss

MAX_CLASSES = 10_000
LEAP = 1000  # a few targets this many times further out than all the rest are taken for errors


@dataclass(frozen=True)
class Numbers:
    """Regression: y = raw × scale + centre or, with the Poisson loss, exp(raw) × scale."""

    centre: np.ndarray
    scale: np.ndarray
    loss: Loss
    flat: bool  # y was 1-D

    @classmethod
    def fit(cls, y: Any, loss: Loss, weights: np.ndarray | None = None) -> Self:
        values = _numbers(y)
        if weights is None or len(weights) != len(values):  # a mismatch is reported later
            weights = np.ones(len(values))
        counted = np.flatnonzero(weights)
        values = values[counted]
        flat = _array(y).ndim == 1
        if loss.name == "poisson":
            centre = np.zeros(values.shape[1])
            scale = abs(values).mean(axis=0)
        elif loss.name == "squared_error":
            refuse_wild_values(values, counted)
            centre = values.mean(axis=0)
            scale = values.std(axis=0)
        else:  # the robust losses need a scale that outliers cannot set
            centre = np.median(values, axis=0)
            distances = abs(values - centre)
            scale = np.quantile(distances, 0.7, axis=0)
            scale = np.where(scale > 0, scale, distances.mean(axis=0))
        checks.finite("the spread of y", scale, float)
        return cls(centre, np.where(scale > 0, scale, 1.0), loss, flat)

    @property
    def n_outputs(self) -> int:
        return len(self.centre)

    @property
    def output(self) -> str:
        return "exp" if self.loss.name == "poisson" else "linear"

    def encode(self, y: Any) -> np.ndarray:
        values = _numbers(y)
        if values.shape[1] != self.n_outputs:
            raise ValueError(f"y has {values.shape[1]} columns, but the model has {self.n_outputs}")
        if self.output == "exp" and (values < 0).any():
            raise ValueError(
                f"the Poisson loss needs y ≥ 0, but row {np.argwhere(values < 0)[0, 0]} is negative"
            )
        return (values - self.centre) / self.scale

    def prior(self, targets: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """The raw output that suits every row best."""
        if self.loss.name == "quantile":
            return np.quantile(targets, self.loss.quantile, axis=0)
        mean = np.average(targets, axis=0, weights=weights)
        return {"squared_error": mean, "poisson": np.log(abs(mean) + 1e-9)}.get(
            self.loss.name, 0 * mean
        )

    def decode(self, raw: np.ndarray) -> np.ndarray:
        if self.flat and len(raw) == 1 and self.loss.name != "poisson":
            # For a service's single row, NumPy's arithmetic would take longer than the network.
            return np.array([raw.item() * self.scale.item() + self.centre.item()])
        values = (np.exp(raw) if self.output == "exp" else raw) * self.scale + self.centre
        return values[:, 0] if self.flat else values

    def to_data(self) -> dict[str, Any]:
        return {**vars(self), "loss": vars(self.loss)}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        centre, scale = checks.finite(
            "the target's scaling", [data["centre"], data["scale"]], float
        )
        if centre.ndim != 1 or (data["flat"] and len(centre) != 1):
            raise ValueError("the target's scaling has the wrong shape")
        if (scale <= 0).any():
            raise ValueError("the target's scale is not positive")
        return cls(centre, scale, Loss(**data["loss"]), bool(data["flat"]))


@dataclass(frozen=True)
class Classes:
    """Classification: one sigmoid for two classes, one for each label, or else a softmax.

    With `multilabel`, `labels` numbers the columns of y. `threshold` is the probability above
    which a sigmoid output says yes.
    """

    labels: np.ndarray
    multilabel: bool = False
    threshold: float = 0.5
    loss = Loss("cross_entropy")

    @classmethod
    def fit(cls, y: Any) -> Self:
        values = _labels(y, warn=True)
        if values.ndim == 2:
            return cls(np.arange(values.shape[1]), multilabel=True)
        labels = _distinct(values)
        if labels.dtype.kind == "f" and (labels != np.floor(labels)).any():
            raise ValueError(
                "Unknown label type: y holds continuous numbers; use NetRegressor for those"
            )
        if len(labels) < 2:
            raise ValueError(
                f"y has only one class, {labels.tolist()[0]!r}; a classifier needs two"
            )
        if len(labels) > MAX_CLASSES:
            raise ValueError(f"y has {len(labels):,} classes; the limit is {MAX_CLASSES:,}")
        return cls(labels)

    @property
    def binary(self) -> bool:
        return len(self.labels) == 2 and not self.multilabel

    @property
    def n_outputs(self) -> int:
        return 1 if self.binary else len(self.labels)

    @property
    def output(self) -> str:
        return "sigmoid" if self.binary or self.multilabel else "softmax"

    def encode(self, y: Any) -> np.ndarray:
        """(rows, 1) of class numbers, or (rows, labels) of 0 and 1."""
        values = _labels(y)
        if values.shape[1:] != ((len(self.labels),) if self.multilabel else ()):
            raise ValueError(
                f"y has shape {values.shape}, unlike the y that the model was fitted on"
            )
        if self.multilabel:
            if (bad := (values != 0) & (values != 1)).any():
                row = np.argwhere(bad)[0, 0]
                raise ValueError(
                    f"a 2-D y must hold only 0 and 1 (multilabel), but row {row} is {values[row]}"
                )
            return values.astype(np.float32)
        places = {label: i for i, label in enumerate(self.labels.tolist())}
        codes = np.array([places.get(value, -1) for value in values.tolist()], np.float32)
        if codes[row := codes.argmin()] < 0:
            raise ValueError(
                f"y has the class {values.tolist()[row]!r} in row {row}, "
                "which the model does not know"
            )
        return codes[:, None]

    def known(self, y: Any) -> tuple[np.ndarray, np.ndarray]:
        """A mask of the rows whose class is among the labels, and those rows' classes."""
        values = _labels(y)
        labels = set(self.labels.tolist())
        mask = np.array([values.ndim > 1 or value in labels for value in values.tolist()], bool)
        return mask, values[mask]

    def prior(self, targets: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """The raw output that suits every row best, as if each class had half a row more."""
        weights = np.ones(len(targets)) if weights is None else weights / (weights.mean() or 1)
        if self.output == "sigmoid":
            return logit(((weights[:, None] * targets).sum(axis=0) + 0.5) / (weights.sum() + 1))
        logs = np.log(np.bincount(targets[:, 0].astype(int), weights, self.n_outputs) + 0.5)
        return logs - logs.mean()

    def indicators(self, targets: np.ndarray) -> np.ndarray:
        """Encoded targets as (rows, outputs) of 0 and 1."""
        if self.output == "sigmoid":
            return targets
        return (targets == np.arange(self.n_outputs, dtype=targets.dtype)).astype(targets.dtype)

    def probabilities(self, raw: np.ndarray) -> np.ndarray:
        if self.output == "softmax":
            return softmax(raw, axis=1)
        return expit(raw * _NO_AND_YES if self.binary else raw)

    def decode(self, raw: np.ndarray) -> np.ndarray:
        if self.output == "softmax":
            return self.labels[raw.argmax(axis=1)]
        yes = (expit(raw) > self.threshold).astype(int)
        return yes if self.multilabel else self.labels[yes[:, 0]]

    def to_data(self) -> dict[str, Any]:
        labels = self.labels.astype(str) if self.labels.dtype.kind in "SMm" else self.labels
        return {**vars(self), "labels": labels.tolist(), "dtype": self.labels.dtype.str}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        dtype = np.dtype(str(data["dtype"]))
        if dtype.kind not in "biufOSUMm":
            raise ValueError("the classes are of an unknown type")
        # Text takes its width from the labels, as a stated width could be any size.
        labels = np.array(data["labels"], dtype.kind if dtype.kind in "SU" else dtype)
        if labels.ndim != 1 or not 2 <= len(labels) == len(set(labels.tolist())):
            raise ValueError("a classifier needs a list of at least two distinct classes")
        return cls(
            labels, bool(data["multilabel"]), checks.number("threshold", data["threshold"], below=1)
        )


Target = Numbers | Classes
_NO_AND_YES = np.array([-1.0, 1.0])


def _array(y: Any) -> np.ndarray:
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    values = y.toarray() if is_sparse(y) else np.asarray(y)
    if isinstance(y, list | tuple) and values.dtype.kind == "U":
        mixed = np.array(y, object)  # NumPy would have turned a NaN among text into "nan"
        values = values if all(isinstance(value, str) for value in mixed.flat) else mixed
    if values.ndim not in (1, 2) or 0 in values.shape:
        raise ValueError(f"y should be (rows,) or (rows, targets), but has shape {values.shape}")
    return values


def _numbers(y: Any) -> np.ndarray:
    values = _array(y)
    columns = values.reshape(len(values), -1).T
    if values.dtype.kind not in "biuf":
        columns = np.array([cells_of("y", c).numbers("y", NUMBER, Spelling())[0] for c in columns])
    _refuse_gaps(columns.T != columns.T)
    return checks.finite("y", columns.T, np.float64)


def _labels(y: Any, warn: bool = False) -> np.ndarray:
    values = _array(y)
    if values.shape[1:] == (1,):
        if warn:
            warnings.warn(
                "A column-vector y was passed when a 1d array was expected",
                DataConversionWarning,
                4,
            )
        values = values[:, 0]
    if values.dtype.kind in "OUTf":
        cells = cells_of("y", values.ravel())
        if cells.texts is None:
            _refuse_gaps((cells.values != cells.values).reshape(values.shape))
            checks.finite("y", cells.values.reshape(values.shape), float)
            # whole numbers or booleans that a gap-aware column type had made into objects
            values = np.array(values.tolist()) if values.dtype.kind == "O" else values
        else:
            _refuse_gaps(
                np.array([not text for text in cells.texts])[cells.values].reshape(values.shape)
            )
    return values


def _distinct(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind != "O":
        return np.unique(values)
    try:
        return np.array(sorted(set(values.tolist())), object)
    except TypeError as error:
        raise ValueError(f"Unknown label type: y mixes kinds of label ({error})") from None


def _refuse_gaps(gaps: np.ndarray) -> None:
    if gaps.any():
        raise ValueError(
            f"the target y is missing (NaN) in row {np.argwhere(gaps)[0, 0]} (counting from 0)"
        )


def refuse_wild_values(values: np.ndarray, rows: Any) -> None:
    """One such value would be all that a squared error could see."""
    if (n := len(values)) < 20:
        return
    ordered = np.sort(values.T)
    n_ends = n // 100 + 2  # the suspects, and one to compare them with
    medians = ordered[:, (n - 1) // 2 : n // 2 + 1].mean(axis=1, keepdims=True)
    ends = np.hstack([ordered[:, :n_ends], ordered[:, -n_ends:]])
    furthest = np.sort(abs(ends - medians))[:, -n_ends:]
    leaps = (furthest[:, 1:] > LEAP * furthest[:, :-1]) & (furthest[:, :-1] > 0)
    if len(wild := np.flatnonzero(leaps.any(axis=1))):
        column = values[:, wild[0]]
        row = abs(column - medians[wild[0]]).argmax()
        raise ValueError(
            f"y is {column[row]:g} in row {rows[row]} (counting from 0), over {LEAP} times "
            "further from the median than other rows: correct it, drop the row, "
            "or use loss='huber'"
        )
