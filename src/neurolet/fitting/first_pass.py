"""The first pass over a stream: what the encoder and the head must know of all the rows."""

import time
from collections import Counter

import numpy as np
import polars as pl

from neurolet import checks
from neurolet.encoding.summary import Summary
from neurolet.heads.classification import MAX_CLASSES
from neurolet.heads.head import Head
from neurolet.io.roles import Labelled, Roles, as_y, is_numeric
from neurolet.io.streaming import Chunk, TableFiles
from neurolet.network.losses import Loss
from neurolet.plain_data import Data

SAMPLE_VALUES = 2**19  # of a target's numbers, to set their scale


class FirstPass:
    """`columns` are the arguments of `Roles.among`."""

    summary: Summary
    roles: Roles

    def __init__(self, files: TableFiles, columns: Data, categorical: object = None) -> None:
        self.started = time.monotonic()
        self.files = files
        self.n_rows = self.skipped = 0
        self._counts: Counter[tuple] = Counter()  # until there are too many to be classes
        self._sample: np.ndarray | None = None
        self._share = 1.0  # each row so far is in the sample with this chance
        self._random = np.random.default_rng(0)
        self._extremes: list[tuple[np.ndarray, str]] = []  # rows that the sample must not miss
        for i, chunk in enumerate(files.chunks()):
            if not i:
                self.roles = Roles.among(files.names, **columns)
            rows = self.roles.split(chunk.frame)
            if len(rows.X):
                self._add_inputs(rows.X, categorical, chunk)
                with chunk.in_errors():
                    self._add_targets(rows, chunk)
            self.n_rows += len(rows.X)
            self.skipped += rows.skipped
        if not self.n_rows:
            raise ValueError(f"the target {self.roles.targets[0]!r} has no value in any row")

    @property
    def distinct_targets(self) -> pl.DataFrame:
        """All of the target's values, or else more of them than classes may be."""
        columns = zip(self.roles.targets, zip(*self._counts, strict=True), strict=True)
        return pl.DataFrame([pl.Series(name, values, strict=False) for name, values in columns])

    def fit_head(self, kind: type[Head], loss: str | Loss | None) -> Head:
        y = as_y(self.distinct_targets, kind.task)
        if kind.task == "classification" or self._sample is None:
            return kind.fit(y, loss)
        if not self._extremes:
            raise ValueError("the weight is zero in every row")
        extremes = np.array([row for row, _ in self._extremes])
        values = np.vstack([self._sample, extremes]) if self._share < 1 else self._sample

        def place(row: int) -> str:  # only an extreme can be wild
            return self._extremes[(extremes == values[row]).sum(axis=1).argmax()][1]

        return kind.fit(values if y.ndim == 2 else values[:, 0], loss, place=place)

    def class_counts(self, head: Head) -> np.ndarray | None:
        if not head.classes:
            return None
        classes = head.encode_columns(self.distinct_targets)[:, 0].astype(int)
        return np.bincount(classes, list(self._counts.values()))

    def _add_inputs(self, X: pl.DataFrame, categorical: object, chunk: Chunk) -> None:
        try:
            if self.n_rows:
                self.summary.update(X)
            else:
                self.summary = Summary.of(X, categorical or marked_inputs(self.files, X.columns))
        except ValueError as error:
            earlier = self.n_rows > chunk.first_row and " row " in str(error)
            counting = ", counting on from the files before it" if earlier else ""
            raise ValueError(f"{chunk.path}{counting}: {error}") from error

    def _add_targets(self, rows: Labelled, chunk: Chunk) -> None:
        y = rows.y
        numeric = all(map(is_numeric, y))
        if self.n_rows and numeric != (self._sample is not None):
            raise ValueError("the target is numbers in some of the rows and text in others")
        if len(self._counts) <= MAX_CLASSES:
            groups = y.group_by(y.columns, maintain_order=True).len("\0").head(MAX_CLASSES + 1)
            self._counts.update({row[:-1]: row[-1] for row in groups.iter_rows()})
        if numeric:
            values = checks.finite("the target", y.cast(pl.Float64).to_numpy(), float)
            weights = chunk_weights(rows)
            counted = np.arange(len(y)) if weights is None else np.flatnonzero(weights)
            self._add_to_sample(values[counted])
            found = self._extremes + [
                (values[row].copy(), f"{chunk.first_row + row} of {chunk.path}")
                for row in counted[_ends(values[counted])]
            ]
            self._extremes = [found[i] for i in _ends(np.array([row for row, _ in found]))]

    def _add_to_sample(self, values: np.ndarray) -> None:
        new = values[self._random.random(len(values)) < self._share]
        self._sample = new if self._sample is None else np.vstack([self._sample, new])
        while self._sample.size > SAMPLE_VALUES and len(self._sample) > 1000:
            self._sample = self._sample[self._random.random(len(self._sample)) < 0.5]
            self._share /= 2


def marked_inputs(files: TableFiles, inputs: list[str]) -> list[str] | None:
    """The inputs that the files are read with as categories."""
    marked = files.options.get("categorical") or ()
    names = [marked] if isinstance(marked, str) else marked
    return [name for name in names if name in inputs] or None


def chunk_weights(rows: Labelled) -> np.ndarray | None:
    if rows.weights is None:
        return None
    # The added 1 lets a chunk's weights all be zero.
    return checks.sample_weights(np.append(rows.weights, 1), len(rows.X) + 1)[:-1]


def _ends(values: np.ndarray) -> np.ndarray:
    """The rows that hold some column's least or greatest value."""
    if not len(values):
        return np.empty(0, int)
    return np.union1d(values.argmin(axis=0), values.argmax(axis=0))
