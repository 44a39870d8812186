"""The first pass over a stream: what the encoder and the head must know of all the rows."""

import time
from collections import Counter
from typing import Self

import numpy as np
import polars as pl

from neurolet import checks, cluster
from neurolet.encoding.summary import Summary
from neurolet.heads.classification import MAX_CLASSES
from neurolet.heads.head import Head
from neurolet.io.roles import Labelled, Roles, as_y, is_numeric
from neurolet.io.streaming import Chunk, TableFiles
from neurolet.network.losses import Loss
from neurolet.plain_data import Data

SAMPLE_VALUES = 2**19  # of a target's numbers, to set their scale
MOST_READERS = 4  # threads; each holds chunks of a file in memory


class FirstPass:
    """Files are summed up one by one, on a cluster if there is one, and merged in order.

    `columns` are the arguments of `Roles.among`.
    """

    def __init__(self, files: TableFiles, columns: Data, categorical: object = None) -> None:
        self.started = time.monotonic()
        self.files = files
        self.summary: Summary = None  # type: ignore[assignment]
        self.sizes: list[int] = []  # each file's rows
        self.n_rows = self.skipped = 0
        self._columns = columns
        self._categorical = categorical
        self._is_numeric: bool | None = None
        self._counts: Counter[tuple] = Counter()
        self._is_counting = True  # until there are too many values to be classes
        self._sample: np.ndarray | None = None
        self._share = 1.0  # each row so far is in the sample with this chance
        self._random = np.random.default_rng(0)
        self._extremes: list[tuple[np.ndarray, str]] = []  # rows that the sample must not miss

    @classmethod
    def of(cls, files: TableFiles, columns: Data, categorical: object, n_threads: int) -> Self:
        """A file that settles a type makes the files that were read beside it be read again."""
        first = cls(files, columns, categorical)
        first._merge(first._blank(0)._read())
        n_threads = min(n_threads, MOST_READERS)
        while len(first.sizes) < len(files.paths):
            n_slots = cluster.count_slots(n_threads)
            n_idle = len(first.sizes) % n_slots  # so a file's worker is that of the second pass
            numbers = range(len(first.sizes), len(files.paths))[: n_slots - n_idle]
            settled = first._settled
            with cluster.mapping(_read_file, None, n_threads) as read:
                parts = read(zip([None] * n_idle + [*map(first._blank, numbers)]))
            for part in parts[n_idle:]:
                if first._settled != settled:
                    break
                if isinstance(part, ValueError):
                    raise part
                first._merge(part)
        if not first.n_rows:
            raise ValueError(f"the target {first.roles.targets[0]!r} has no value in any row")
        return first

    @property
    def roles(self) -> Roles:
        return Roles.among(self.files.names, **self._columns)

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

    @property
    def _settled(self) -> tuple:
        files = self.files
        return files.names, [*files.settled], self.summary and self.summary.settled

    def _blank(self, number: int) -> Self:
        files = self.files.part(range(number, number + 1))
        blank = type(self)(files, self._columns, self._categorical)
        blank.summary = self.summary and self.summary.blank(number)
        blank._is_numeric = self._is_numeric
        blank._is_counting = self._is_counting
        blank._random = np.random.default_rng(number)
        return blank

    def _read(self) -> Self:
        for chunk in self.files.chunks():
            cluster.stop_if_cancelled()
            rows = self.roles.split(chunk.frame)
            if len(rows.X):
                self._add_inputs(rows.X, chunk)
                with chunk.in_errors():
                    self._add_targets(rows, chunk)
            self.n_rows += len(rows.X)
            self.skipped += rows.skipped
        return self

    def _merge(self, part: Self) -> None:
        self.files.learn_from(part.files)
        if self.n_rows:
            self.summary.merge(part.summary)
        else:
            self.summary = part.summary
        self.sizes.append(part.n_rows)
        self.n_rows += part.n_rows
        self.skipped += part.skipped
        self._is_numeric = part._is_numeric
        self._count(part._counts)
        if part._sample is not None:
            self._add_values(part._sample, part._share, part._extremes)

    def _add_inputs(self, X: pl.DataFrame, chunk: Chunk) -> None:
        try:
            if self.summary:
                self.summary.update(X)
            else:
                marked = self._categorical or marked_inputs(self.files, X.columns)
                self.summary = Summary.of(X, marked)
        except ValueError as error:
            raise ValueError(f"{chunk.path}: {error}") from error

    def _add_targets(self, rows: Labelled, chunk: Chunk) -> None:
        y = rows.y
        numeric = all(map(is_numeric, y))
        if self._is_numeric not in (None, numeric):
            raise ValueError("the target is numbers in some of the rows and text in others")
        self._is_numeric = numeric
        if self._is_counting:
            groups = y.group_by(y.columns, maintain_order=True).len("\0").head(MAX_CLASSES + 1)
            self._count({row[:-1]: row[-1] for row in groups.iter_rows()})
        if numeric:
            values = checks.finite("the target", y.cast(pl.Float64).to_numpy(), float)
            weights = chunk_weights(rows)
            counted = np.arange(len(y)) if weights is None else np.flatnonzero(weights)
            extremes = [
                (values[row].copy(), f"{chunk.first_row + row} of {chunk.path}")
                for row in counted[_ends(values[counted])]
            ]
            self._add_values(values[counted], 1.0, extremes)

    def _count(self, counts: dict[tuple, int]) -> None:
        if self._is_counting:
            self._counts.update(counts)
            self._is_counting = len(self._counts) <= MAX_CLASSES

    def _add_values(self, values: np.ndarray, share: float, extremes: list) -> None:
        """`values` are a sample, in which each row is with the chance `share`."""
        found = self._extremes + extremes
        self._extremes = [found[i] for i in _ends(np.array([row for row, _ in found]))]
        old = values[:0] if self._sample is None else self._sample
        both = (old, self._share), (values, share)
        self._share = min(self._share, share)
        self._sample = np.vstack([self._thinned(v, self._share / chance) for v, chance in both])
        while self._sample.size > SAMPLE_VALUES and len(self._sample) > 1000:
            self._sample = self._thinned(self._sample, 0.5)
            self._share /= 2

    def _thinned(self, values: np.ndarray, share: float) -> np.ndarray:
        return values if share == 1 else values[self._random.random(len(values)) < share]


def _read_file(_: None, blank: FirstPass | None) -> FirstPass | ValueError | None:
    try:
        return blank and blank._read()
    except ValueError as error:  # an earlier file may yet settle the doubt
        return error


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
