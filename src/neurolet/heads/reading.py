"""The user's y as an array, with an error for whatever cannot be a target."""

import datetime
from collections.abc import Callable
from decimal import Decimal

import numpy as np
from numpy.typing import ArrayLike

from neurolet import checks
from neurolet.io.cells import cells_of
from neurolet.io.kinds import NUMBER, Spelling
from neurolet.network.inputs import is_sparse

WILD = 1000  # a few targets this many times further out than all the rest are taken for errors
LABEL_TYPES = (str, bytes, int, float, Decimal, datetime.date, datetime.timedelta, np.generic)


def as_array(y: ArrayLike | None) -> np.ndarray:
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    values = y.toarray() if is_sparse(y) else np.asarray(y)  # type: ignore[union-attr]
    if isinstance(y, list | tuple) and values.dtype.kind == "U":
        mixed = np.array(y, object)  # NumPy would have turned a NaN among text into "nan"
        values = values if all(isinstance(value, str) for value in mixed.flat) else mixed
    if values.ndim not in (1, 2) or 0 in values.shape:
        raise ValueError(f"y should be (rows,) or (rows, targets), but has shape {values.shape}")
    if isinstance(y, np.ma.MaskedArray) or (isinstance(y, list | tuple) and values.ndim == 2):
        _refuse_missing(np.ma.getmaskarray(np.ma.asarray(y)))
    return values


def as_numbers(y: ArrayLike) -> np.ndarray:
    """float64 (rows, targets)."""
    values = as_array(y)
    columns = values.reshape(len(values), -1).T
    if values.dtype.kind not in "biuf":
        columns = np.array([cells_of("y", c).numbers("y", NUMBER, Spelling())[0] for c in columns])
    _refuse_missing(columns.T != columns.T)
    return checks.finite("y", columns.T, np.float64)


def as_labels(y: ArrayLike) -> np.ndarray:
    """(rows,), or (rows, labels) if there are several."""
    values = as_array(y)
    if values.shape[1:] == (1,):
        values = values[:, 0]
    if values.dtype.kind in "Mm":
        _refuse_missing(np.isnat(values))
    if values.dtype.kind not in "OUTf":
        return values
    cells = cells_of("y", values.ravel())
    if cells.texts is not None:
        empty = np.array([not text for text in cells.texts])
        _refuse_missing(empty[cells.values].reshape(values.shape))
        return values
    _refuse_missing((cells.values != cells.values).reshape(values.shape))
    checks.finite("y", cells.values.reshape(values.shape), float)
    # A column type that allows missing values makes objects of whole numbers and booleans.
    return np.array(values.tolist()) if values.dtype.kind == "O" else values


def distinct_labels(values: np.ndarray) -> np.ndarray:
    """In rising order. They are all of types that a model file can hold."""
    if values.dtype.kind in "biuMmSUT" or values.dtype in (np.float16, np.float32, np.float64):
        return np.unique(values)
    try:
        labels = sorted(set(values.tolist()))
    except TypeError as error:
        raise ValueError(f"Unknown label type: y mixes kinds of label ({error})") from None
    if values.dtype.kind != "O" or not all(isinstance(label, LABEL_TYPES) for label in labels):
        raise ValueError(
            f"Unknown label type: a model file cannot hold a class such as {labels[0]!r}; "
            "turn y into text first, as with y.astype(str)"
        )
    return np.array(labels, object)


def refuse_wild_values(values: np.ndarray, place: Callable[[int], object]) -> None:
    """One such value would be all that a squared error could see. `place` names a row."""
    if (n := len(values)) < 20:
        return
    ordered = np.sort(values.T)
    n_ends = n // 100 + 2  # the suspects, and one to compare them with
    medians = ordered[:, (n - 1) // 2 : n // 2 + 1].mean(axis=1, keepdims=True)
    ends = np.hstack([ordered[:, :n_ends], ordered[:, -n_ends:]])
    furthest = np.sort(abs(ends - medians))[:, -n_ends:]
    leaps = (furthest[:, 1:] > WILD * furthest[:, :-1]) & (furthest[:, :-1] > 0)
    for j in np.flatnonzero(leaps.any(axis=1)):
        row = int(abs(values[:, j] - medians[j]).argmax())
        raise ValueError(
            f"y is {values[row, j]:g} in row {place(row)} (counting from 0), over {WILD} times "
            "further from the median than other rows: correct it, drop the row, "
            "or use loss='huber'"
        )


def _refuse_missing(missing: np.ndarray) -> None:
    if missing.any():
        row = np.argwhere(missing)[0, 0]
        raise ValueError(f"the target y is missing (NaN) in row {row} (counting from 0)")
