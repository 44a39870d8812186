"""What fitting an encoder needs to know of a table, gathered chunk by chunk in bounded memory."""

import copy
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from neurolet.encoding.levels import (
    FEW_LEVELS,
    FEWEST_ROWS,
    IDENTIFIER_NAME,
    are_codes,
    has_words,
    why_unique,
)
from neurolet.encoding.parsing import positions_in
from neurolet.encoding.sources import Source, refuse_infinity, source_of, sparse_rows
from neurolet.io.cells import TEXT, Cells
from neurolet.io.column import MAX_COLUMNS, MAX_LEVELS, MAX_SPARSE_COLUMNS, Column
from neurolet.io.kinds import (
    BOOLEAN,
    CATEGORY,
    EMPTY,
    NUMBER,
    Spelling,
    kind_of,
    missing_among,
)

SAMPLE_ROWS = 2**15
SAMPLE_CELLS = 2**24


class Summary:
    """Each column's kind, range and gaps, its levels' counts, and a uniform sample of the rows.

    The result does not depend on where the chunks are cut. The first chunk in which a column has
    a value decides its kind, and later chunks are read as that kind.
    """

    def __init__(self, source: Source, categorical_features: Any) -> None:
        width = source.shape[1]
        limit = MAX_SPARSE_COLUMNS if source.is_sparse else MAX_COLUMNS
        if width > limit:
            raise ValueError(f"X has {width:,} columns; the limit is {limit:,}")
        self.named = source.names is not None
        self.sparse = SparseSummary(width) if source.is_sparse else None
        self.names = [] if self.sparse else source.names or [f"x{j}" for j in range(width)]
        self._marked = _marked_positions(categorical_features, self.names)
        n = len(self.names)
        self._kinds = [CATEGORY if j in self._marked else EMPTY for j in range(n)]
        self._spellings = [Spelling()] * n
        self._forget_rows(0)

    def _forget_rows(self, part: int) -> None:
        n = len(self.names)
        self.n_rows = 0
        self._first_key = part << 40
        self._counts: dict[int, Counter[str]] = {}
        self._unique_text: dict[int, str] = {}  # why counting stopped
        self._low = np.full(n, np.nan)
        self._high = np.full(n, np.nan)
        self._present = np.zeros(n, np.int64)
        self._sample = np.empty((n, 0))
        self._keys = np.empty(0, np.uint64)

    @classmethod
    def of(cls, X: Any, categorical_features: Any = None) -> "Summary":
        """`categorical_features`: names, positions or a mask of columns that hold categories."""
        source = source_of(X)
        return cls(source, categorical_features)._add(source)

    def update(self, chunk: Any) -> "Summary":
        return self._add(source_of(chunk))

    @property
    def settled(self) -> tuple:
        """All that the reading of later rows depends on."""
        return *self._kinds, *self._spellings

    def blank(self, part: int) -> "Summary":
        """For a later part of the table, to be summed up elsewhere and then merged."""
        blank = copy.copy(self)
        blank._forget_rows(part)
        return copy.deepcopy(blank)

    def merge(self, later: "Summary") -> None:
        self._kinds = later._kinds
        self._spellings = later._spellings
        for j, counts in later._counts.items():
            self._count(j, counts)
        for j in later._unique_text.keys() - later._counts.keys() - self._unique_text.keys():
            self._counts.pop(j, None)
            self._unique_text[j] = later._unique_text[j]
        self._low = np.fmin(self._low, later._low)
        self._high = np.fmax(self._high, later._high)
        self._present += later._present
        admitted = self._admit(later._keys)
        self._sample[:, len(self._keys) - len(admitted) :] = later._sample[:, admitted]
        self.n_rows += later.n_rows

    def sample(self, position: int) -> np.ndarray:
        """A sorted uniform sample of a column's numbers, without gaps."""
        values = np.sort(self._sample[position])
        values = values[: np.searchsorted(values, np.nan)]
        return values if len(values) else np.array([self._low[position], self._high[position]])

    def counts(self, position: int) -> dict[str, int]:
        """How often each level of a category occurs; every kind of gap counts as ""."""
        counts = dict(self._counts.get(position, {}))
        gaps = sum(counts.pop(word) for word in missing_among(counts))
        return counts | {"": gaps} if gaps else counts

    def columns(self, words: bool = False) -> list[Column]:
        """`words`: whether text may be read word by word."""
        return [
            self._category(j, words) if kind == CATEGORY else self._number(j)
            for j, kind in enumerate(self._kinds)
        ]

    def _add(self, source: Source) -> "Summary":
        width = len(self.sparse.peak) if self.sparse else len(self.names)
        positions = positions_in(source, self.names if self.named else None, width, range(width))
        keys = row_hashes(self._first_key + self.n_rows + np.arange(source.shape[0]))
        if self.sparse:
            self.sparse.add(sparse_rows(source.matrix, self.n_rows))
        elif isinstance(source.matrix, np.ndarray) and set(self._kinds) <= {EMPTY, NUMBER}:
            self._kinds = [NUMBER] * width
            self._add_numbers(slice(None), source.matrix, self._admit(keys))
        else:
            admitted = self._admit(keys)
            for j, position in enumerate(positions):
                self._add_cells(j, source.cells(position, self.names[j]), admitted)
        self.n_rows += source.shape[0]
        return self

    def _admit(self, keys: np.ndarray) -> np.ndarray:
        """Make room at the sample's end for the new rows that belong in it, and return them.

        The sample is the rows whose numbers have the smallest hashes.
        """
        size = min(SAMPLE_ROWS, max(2048, SAMPLE_CELLS // len(self.names)))
        old = len(self._keys)
        keys = np.append(self._keys, keys)
        kept = np.arange(len(keys))
        if len(keys) > size:
            kept = np.flatnonzero(keys < np.partition(keys, size)[size])
        staying = kept[kept < old]
        sample = np.full((len(self.names), len(kept)), np.nan)
        sample[:, : len(staying)] = self._sample[:, staying]
        self._sample = sample
        self._keys = keys[kept]
        return kept[len(staying) :] - old

    def _add_numbers(self, where: slice, values: np.ndarray, admitted: np.ndarray) -> None:
        low = np.fmin.reduce(values)
        high = np.fmax.reduce(values)
        if np.isinf(low).any() or np.isinf(high).any():
            refuse_infinity(values, self.names[where], self.n_rows)
        self._low[where] = np.fmin(self._low[where], low)
        self._high[where] = np.fmax(self._high[where], high)
        gaps = np.isnan(values)
        self._present[where] += len(values) - (gaps.sum(axis=0) if gaps.any() else 0)
        self._sample[where, len(self._keys) - len(admitted) :] = values[admitted].T

    def _add_cells(self, j: int, cells: Cells, admitted: np.ndarray) -> None:
        if self._kinds[j] == EMPTY:
            self._kinds[j] = _kind_shown(self.names[j], cells)
        elif self._kinds[j] == BOOLEAN and _kind_shown(self.names[j], cells) == NUMBER:
            self._kinds[j] = NUMBER
        if self._kinds[j] == CATEGORY:
            self._add_levels(j, cells)
        elif self._kinds[j] != EMPTY:
            known = self._spellings[j]
            values, spelling = cells.numbers(self.names[j], self._kinds[j], known, self.n_rows)
            self._spellings[j] = known.otherwise(spelling)
            self._add_numbers(slice(j, j + 1), values[:, None], admitted)

    def _add_levels(self, j: int, cells: Cells) -> None:
        if j in self._unique_text:
            return
        if cells.texts is None:
            refuse_infinity(cells.values[:, None], self.names[j : j + 1], self.n_rows)
        self._count(j, cells.counts())

    def _count(self, j: int, new: Mapping[str, int]) -> None:
        if j in self._unique_text:
            return
        if j not in self._counts:  # any rows so far were gaps
            self._counts[j] = +Counter({"": self.n_rows})
        self._counts[j].update(new)
        if len(self._counts[j]) > MAX_LEVELS:
            counts = self._counts[j]
            reason = "free text" if has_words(counts) else why_unique(self._counts.pop(j))
            if j in self._marked or not reason:
                raise ValueError(
                    f"column {self.names[j]!r} has over {MAX_LEVELS:,} categories, the limit"
                )
            self._unique_text[j] = reason

    def _category(self, j: int, words: bool) -> Column:
        counts = self.counts(j)
        words = words and j not in self._marked and has_words(counts)
        least = FEWEST_ROWS if words else 1 if len(counts) < FEW_LEVELS else 2
        kept = sorted(level for level, n in counts.items() if n >= least or not level)
        kept.sort(key=counts.__getitem__, reverse=True)
        if words:
            texts = ("", *filter(None, kept))
            return Column(
                self.names[j], CATEGORY, None, texts, has_gaps="" in counts, has_words=True
            )
        reason = self._unique_text.get(j) or (None if j in self._marked else why_unique(counts))
        if not reason and len(counts) == 1:
            reason = "empty" if "" in counts else "constant"
        if not reason and not kept:
            reason = "identifier"
        levels = () if reason else tuple(kept)
        return Column(self.names[j], CATEGORY, reason, levels, has_gaps="" in counts)

    def _number(self, j: int) -> Column:
        name = self.names[j]
        kind = self._kinds[j]
        has_gaps = bool(self._present[j] < self.n_rows)
        if not self._present[j]:
            return Column(name, NUMBER, "empty", has_gaps=True)
        low = float(self._low[j])
        high = float(self._high[j])
        reason = "constant" if low == high and not has_gaps else None
        if kind == NUMBER and IDENTIFIER_NAME.fullmatch(name) and _all_differ(self.sample(j)):
            reason = "identifier"
        return Column(name, kind, reason, (), low, high, has_gaps, self._spellings[j])


class SparseSummary:
    """The sizes of each column's non-zero values."""

    def __init__(self, width: int) -> None:
        self.peak, self.log_sum, self.count = np.zeros((3, width))

    def add(self, rows: Any) -> None:
        sizes = np.abs(rows.data)
        np.maximum.at(self.peak, rows.indices, sizes)
        self.log_sum += np.bincount(rows.indices, np.log(sizes), len(self.peak))
        self.count += np.bincount(rows.indices, minlength=len(self.peak))


def _kind_shown(name: str, cells: Cells) -> str:
    if cells.kind == TEXT:
        kind = kind_of(counts := cells.counts(), name=name)
        return CATEGORY if kind == NUMBER and are_codes(name, counts) else kind
    if cells.kind == NUMBER and IDENTIFIER_NAME.fullmatch(name) and are_codes(name, cells.counts()):
        return CATEGORY
    return EMPTY if cells.texts is None and np.isnan(cells.values).all() else cells.kind


def _all_differ(sample: np.ndarray) -> bool:
    whole = len(sample) >= FEW_LEVELS and (sample == np.floor(sample)).all()
    return bool(whole and np.diff(sample).all())


def row_hashes(rows: np.ndarray) -> np.ndarray:
    """SplitMix64 of the row numbers; no two are equal."""
    keys = (rows + 1).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys ^= keys >> np.uint64(shift)
        keys *= np.uint64(factor)
    return keys


def _marked_positions(marks: Any, names: list[str]) -> set[int]:
    if marks is None:
        return set()
    marks = [marks] if isinstance(marks, str) or not isinstance(marks, Iterable) else list(marks)
    if marks and not names:
        raise ValueError("categorical_features cannot be used with a sparse matrix")
    if marks and all(isinstance(mark, bool | np.bool_) for mark in marks):
        if len(marks) != len(names):
            raise ValueError(
                f"categorical_features is a mask of {len(marks)}, but X has {len(names)} columns"
            )
        return set(np.flatnonzero(marks).tolist())
    places: dict[Any, int] = {name: j for j, name in enumerate(names)}
    places |= {j: j % len(names) for j in range(-len(names), len(names))}
    for mark in marks:
        if mark not in places:
            raise ValueError(f"categorical_features has {mark!r}, which is not a column of X")
    return {places[mark] for mark in marks}
