"""Plain inputs and targets, made ready for networks whose shape is not known yet."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from neurolet import checks
from neurolet.network.inputs import is_sparse
from neurolet.network.network import Network

TASKS = ("classification", "regression")
MAX_GUESSED_CLASSES = 30  # more whole numbers than this make a regression target


class Scaling(NamedTuple):
    """Each column's centre and spread. A column of two values scales to ±1."""

    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "Scaling":
        low = values.min(axis=0)
        high = values.max(axis=0)
        two_valued = ((values == low) | (values == high)).all(axis=0)
        centre = np.where(two_valued, (low + high) / 2, values.mean(axis=0))
        spread = np.where(two_valued, (high - low) / 2, values.std(axis=0))
        return cls(centre, np.where(spread > 0, spread, 1))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return (values - self.centre) / self.spread


@dataclass(frozen=True)
class LabelledRows:
    """`X` is (rows, inputs). `Y` is (rows, outputs): numbers, or 0 and 1 for classes.

    `output` is "linear" for regression, "sigmoid" for a yes or no in each column, "tanh" if the
    user wrote those as ±1, and "softmax" for one of several `classes`.
    """

    X: np.ndarray
    Y: np.ndarray
    output: str
    classes: np.ndarray | None = None

    @classmethod
    def of(cls, X: ArrayLike, y: ArrayLike, task: str | None = None) -> "LabelledRows":
        if task is not None:
            checks.one_of("task", task, TASKS)
        X, y = _rows(X, y)
        if task == "regression" or (task is None and _looks_continuous(y)):
            return cls(X, checks.finite("y", y, np.float64), "linear")
        values = np.unique(y)
        for output, off in (("sigmoid", 0), ("tanh", -1)):
            if set(values.tolist()) <= {off, 1}:
                return cls(X, (y == 1).astype(float), output)
        if y.shape[1] > 1:
            raise ValueError(f"several columns of classes must be 0/1 or ±1, not {values[:5]}")
        several = len(values) > 2
        Y = y == (values if several else values[-1:])
        return cls(X, Y.astype(float), "softmax" if several else "sigmoid", values)

    def like(self, X: ArrayLike, y: ArrayLike) -> "LabelledRows":
        """Other rows of the same problem."""
        X, y = _rows(X, y)
        shapes = X.shape[1], y.shape[1]
        wanted = self.X.shape[1], self.Y.shape[1] if self.classes is None else 1
        if shapes != wanted:
            raise ValueError(f"validation has {shapes} inputs and targets, but needs {wanted}")
        if self.output == "linear":
            return LabelledRows(X, checks.finite("y", y, np.float64), self.output)
        known = [-(self.output == "tanh"), 1] if self.classes is None else self.classes
        if (unknown := ~np.isin(y, known)).any():
            raise ValueError(f"validation has the class {y[unknown][0]}, which y does not")
        Y = y == (known if self.output == "softmax" else known[-1:])
        return LabelledRows(X, Y.astype(float), self.output, self.classes)

    def rows(self, which: np.ndarray) -> "LabelledRows":
        return LabelledRows(self.X[which], self.Y[which], self.output, self.classes)

    def label(self, net: Network) -> Network:
        """Record which class each output stands for."""
        if self.classes is not None:
            net.metadata["classes"] = self.classes.tolist()
        return net


class Standardiser:
    """Scales rows for training, then folds the scaling into the trained network."""

    def __init__(self, data: LabelledRows) -> None:
        self.data = data
        self.inputs = Scaling.of(data.X)
        n_outputs = data.Y.shape[1]
        self.targets = Scaling(np.zeros(n_outputs), np.ones(n_outputs))
        if data.output == "linear":
            self.targets = Scaling.of(data.Y)
        self.output = "sigmoid" if data.output == "tanh" else data.output

    def __call__(self, data: LabelledRows) -> tuple[np.ndarray, np.ndarray]:
        return self.inputs(data.X), self.targets(data.Y)

    def fold(self, trained: Network) -> Network:
        """A network that takes and gives the user's own units."""
        parts = trained.to_data()
        parts["training_state"] = {}
        parts["activations"][-1] = self.data.output
        # Far from zero, float32 could not tell the unscaled inputs apart.
        precise = (abs(self.inputs.centre) > 100 * self.inputs.spread).any()
        net = Network.from_data(parts).copy("float64" if precise else None)
        for weights, biases, source in zip(
            net.weights, net.biases, net.structure.sources, strict=True
        ):
            if source == 0:
                weights[: net.sizes[0]] /= self.inputs.spread[:, None]
                biases -= self.inputs.centre @ weights[: net.sizes[0]]
        gain = 0.5 if net.output == "tanh" else self.targets.spread  # tanh(z/2) = 2σ(z) - 1
        net.weights[-1][...] *= gain
        net.biases[-1][...] = net.biases[-1] * gain + self.targets.centre
        return self.data.label(net)


def misclassified(outputs: np.ndarray, Y: np.ndarray, output: str) -> np.ndarray:
    """Which rows are put in the wrong class. `Y` may hold class numbers for a softmax."""
    if output == "softmax":
        return outputs.argmax(axis=1) != (Y.argmax(axis=1) if Y.shape[1] > 1 else Y[:, 0])
    middle = 0.0 if output in ("tanh", "sign") else 0.5
    return ((outputs >= middle) != (middle < Y)).any(axis=1)


def _rows(X: Any, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    X = checks.finite("X", X.toarray() if is_sparse(X) else X, np.float64)
    checks.refuse_masked("y", y)
    y = np.asarray(y)
    X = X[:, None] if X.ndim == 1 else X
    if X.ndim != 2 or not X.size:
        raise ValueError(f"X must have some rows and columns, but has shape {X.shape}")
    if y.ndim not in (1, 2) or len(y) != len(X) or not y.size:
        raise ValueError(f"y has shape {y.shape}, but X has {len(X)} rows")
    y = y.reshape(len(y), -1)
    if y.dtype.kind == "O":
        if (missing := (y != y) | (y == None)).any():  # noqa: E711
            raise ValueError(f"y has no value in row {np.argwhere(missing)[0, 0]}")
        y = np.array(y.tolist())
    if y.dtype.kind in "fc":
        checks.finite("y", y, np.float64)
    return X, y


def _looks_continuous(y: np.ndarray) -> bool:
    if y.dtype.kind not in "iuf":
        return False
    values = np.unique(y)
    if set(values.tolist()) <= {0, 1} or set(values.tolist()) <= {-1, 1}:
        return False
    too_many = len(values) > min(MAX_GUESSED_CLASSES, max(2, len(y) // 2))
    return y.shape[1] > 1 or too_many or bool((values != np.rint(values)).any())
