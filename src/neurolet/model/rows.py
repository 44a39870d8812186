"""Rows with their targets, as a model reads them."""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from neurolet import checks
from neurolet.encoding.encoder import Encoder, Parsed
from neurolet.encoding.exposure import Exposure
from neurolet.heads.head import Head
from neurolet.network.inputs import is_sparse

Parts = TypeVar("Parts", bound=NamedTuple)
CELLS_AT_ONCE = 1 << 19


class DataWarning(UserWarning):
    """Something about the table that its owner should know."""


class Rows(NamedTuple):
    """`weights` are the user's, without any class weights; None if the rows count equally."""

    parsed: Parsed
    targets: np.ndarray
    weights: np.ndarray | None = None

    @classmethod
    def read(
        cls, encoder: Encoder, head: Head, X: object, y: ArrayLike, weights: ArrayLike | None = None
    ) -> "Rows":
        refuse_other_order(X, y=y, sample_weight=weights)
        parsed = X if isinstance(X, Parsed) else encoder.parse(X)
        n_rows = len(parsed.numbers)
        targets = head.encode(y)
        if len(targets) != n_rows:
            raise ValueError(f"X has {n_rows} rows, but y has {len(targets)}")
        checked = None if weights is None else checks.sample_weights(weights, n_rows)
        return cls(parsed, targets, checked)

    @property
    def row_weights(self) -> np.ndarray:
        return np.ones(len(self.targets)) if self.weights is None else self.weights

    def as_rates(self, encoder: Encoder) -> "Rows":
        """The same rows at an exposure of 1, each weighted by the exposure that it had."""
        if not encoder.has_exposure:
            return self
        exposures = encoder.exposures(self.parsed.numbers)
        weights = self.row_weights * exposures[:, 0]
        if (bad := (weights == 0) & (self.row_weights > 0) & self.targets.any(axis=1)).any():
            raise ValueError(
                f"the exposure is 0 in row {bad.argmax()} (counting from 0), but y is not: "
                "correct it, or drop the row"
            )
        numbers = self.parsed.numbers.copy()
        numbers[:, encoder.sources(encoder.block(Exposure))] = 1
        rates = self.targets / np.where(exposures > 0, exposures, 1)
        return Rows(self.parsed._replace(numbers=numbers), rates, weights)

    def with_validation(self, encoder: Encoder, head: Head, validation: object) -> "Rows":
        """These rows, and then the user's validation rows."""
        if not isinstance(validation, tuple | list) or len(validation) not in (2, 3):
            raise ValueError("validation must be (X, y) or (X, y, sample_weight)")
        both = [self, Rows.read(encoder, head, *validation)]
        if any(rows.weights is not None for rows in both):
            both = [r._replace(weights=r.row_weights / r.row_weights.mean()) for r in both]
        return concatenate(both)


class HeldOut(NamedTuple):
    """Logits for some training rows, each from the members that did not learn from it.

    A row number past the last training row is one of the user's validation set.
    """

    rows: np.ndarray
    logits: np.ndarray
    targets: np.ndarray
    weights: np.ndarray | None  # the user's


def take(parts: Parts, rows: np.ndarray | slice) -> Parts:
    """Some rows of a named tuple of matrices, such as `Rows`, `Parsed` or `Inputs`."""
    if isinstance(rows, np.ndarray) and rows.dtype == bool:
        rows = np.flatnonzero(rows)

    def taken(part: Any) -> object:
        if (
            isinstance(part, np.ndarray)
            and isinstance(rows, np.ndarray)
            and part.flags.c_contiguous
        ):
            return part.take(rows, axis=0)  # several times as quick as indexing
        return part if part is None else take(part, rows) if hasattr(part, "_make") else part[rows]

    return parts._make(map(taken, parts))


def slices(n_rows: int, cells_in_a_row: int) -> Iterator[slice]:
    """Runs of rows that each take a bounded amount of memory."""
    step = CELLS_AT_ONCE // max(cells_in_a_row, 1) + 1
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def concatenate(chunks: list[Parts]) -> Parts:
    """The inverse of cutting with `take`."""

    def joined(parts: tuple) -> object:
        if parts[0] is None:
            return None
        if is_sparse(parts[0]):
            from scipy.sparse import vstack

            return vstack(parts, "csr")
        return concatenate(list(parts)) if hasattr(parts[0], "_make") else np.concatenate(parts)

    return chunks[0]._make(map(joined, zip(*chunks, strict=True)))


def refuse_other_order(X: object, **others: object) -> None:
    """pandas objects with one index in two orders might be meant to pair by label or by place."""
    index = getattr(X, "index", None)
    if index is None or not hasattr(index, "isin"):
        return
    for name, other in others.items():
        own = getattr(other, "index", None)
        if own is None or not hasattr(own, "isin") or len(own) != len(index) or own.equals(index):
            continue
        if own.nlevels == index.nlevels and own.isin(index).all() and index.isin(own).all():
            raise ValueError(
                f"{name} has the same index as X, but in another order: pass {name}.loc[X.index] "
                f"to pair the rows by label, or {name}.to_numpy() to pair them by position"
            )
