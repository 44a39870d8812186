"""Typing a file's columns together: what one shows settles the others, and later chunks."""

from collections.abc import Sequence
from functools import lru_cache, reduce
from itertools import chain, islice
from typing import Any

import polars as pl

from neurolet.io.column import Column
from neurolet.io.conversion import as_levels, as_values, kind_of_text
from neurolet.io.kinds import (
    CATEGORY,
    DECIMALS,
    EMPTY,
    NUMBER,
    AmbiguousError,
    Spelling,
)
from neurolet.io.spellings import as_number

# Neither mark: where semicolons separate the cells, 1.234 is not safely a decimal.
IN_DOUBT = "?"


class Typist:
    """`given` is what the user said and `learned` a model's columns; reading fills `settled`."""

    def __init__(
        self, given: Spelling, learned: Sequence[Column], categorical: Sequence[str]
    ) -> None:
        self.given = given
        self.columns = learned
        self.categorical = frozenset(categorical)
        self.learned = {column.name: column for column in learned if column.used}
        self.file_decimal = ""
        self.doubted: set[str] = set()  # columns in which that mark seems to separate thousands
        self.settled: dict[str, Column] = {}

    def known_kind(self, name: str) -> str | None:
        if name in self.categorical:
            return CATEGORY
        column = self.learned.get(name) or self.settled.get(name)
        return column.kind if column else None

    def hint(self, name: str) -> Spelling:
        """The user's word comes first, then the file's evidence, then what the model learned."""
        settled = self.settled.get(name)
        learned = self.learned.get(name)
        shown = IN_DOUBT if name in self.doubted else self.file_decimal
        return _hint(self.given, settled and settled.spelling, shown, learned and learned.spelling)

    def typed(self, frame: pl.DataFrame, first_row: int = 0) -> pl.DataFrame:
        if unknown := self.categorical.difference(frame.columns):
            raise ValueError(f"categorical names {min(unknown)!r}, which is not one of its columns")
        columns = frame.get_columns()
        waiting = []
        nothing = Spelling()
        for j, column in enumerate(columns):
            try:
                columns[j] = self._typed(column, nothing, first_row)
            except AmbiguousError:
                waiting.append(j)
        for j in waiting:
            try:
                columns[j] = self._typed(columns[j], self._consensus(), first_row)
            except AmbiguousError:
                if self._matters(columns[j].name):
                    raise
        return pl.DataFrame(columns)

    def _matters(self, name: str) -> bool:
        """A column that a model does not use is no reason to refuse a file: it may stay text."""
        return not self.columns or name in self.learned or name in self.settled

    def _typed(self, column: pl.Series, others: Spelling, first_row: int) -> pl.Series:
        name = column.name
        dtype = column.dtype
        hint = self.hint(name)
        if hint.decimal == IN_DOUBT and others.decimal and name not in self.doubted:
            hint = hint._replace(decimal="")
        hint = hint.otherwise(others)
        if dtype != pl.String and name not in self.categorical:
            if dtype.is_numeric() and name not in self.settled and column.count():
                self._settle(name, NUMBER, Spelling(hint.decimal, "", hint.missing, hint.unit))
            return _without_markers(column, hint.missing) if hint.missing else column
        column = column.cast(pl.String)
        kind = self.known_kind(name) or kind_of_text(column, hint.missing)
        if kind == EMPTY:
            return pl.repeat(None, len(column), dtype=pl.Float64, eager=True).alias(name)
        if kind == CATEGORY:
            return self._levels(column, hint)
        try:
            column, found = as_values(column, kind, hint, first_row)
        except ValueError as error:
            if self._matters(name) or isinstance(error, AmbiguousError):
                raise
            return column
        self._check_consistent(name, found, first_row)
        self._settle(name, kind, found.otherwise(hint))
        return _without_markers(column, hint.missing)

    def _levels(self, text: pl.Series, hint: Spelling) -> pl.Series:
        name = text.name
        known = self.learned.get(name) or self.settled.get(name)
        text, has_na = as_levels(text, hint.missing, set(known.levels) if known else None)
        spelling = Spelling(missing=hint.missing)
        self.settled[name] = Column(name, CATEGORY, levels=("NA",) * has_na, spelling=spelling)
        return text.cast(pl.Categorical) if name in self.categorical else text

    def _settle(self, name: str, kind: str, spelling: Spelling) -> None:
        if spelling.decimal == IN_DOUBT:
            spelling = spelling._replace(decimal="")
        self.settled[name] = Column(name, kind, spelling=spelling)

    def _check_consistent(self, name: str, found: Spelling, first_row: int) -> None:
        before = self.settled[name].spelling if first_row and name in self.settled else found
        if found.date_order and before.date_order not in ("", found.date_order):
            raise ValueError(
                f"column {name!r} changes from {before.date_order} to {found.date_order} dates "
                f"after row {first_row}"
            )

    def _consensus(self) -> Spelling:
        """The decimal mark and the order of dates, if the columns read so far agree on them."""
        spellings = [column.spelling for column in self.settled.values()]
        decimals = {spelling.decimal for spelling in spellings} - {""}
        orders = {spelling.date_order for spelling in spellings} - {"", "hms"}
        decimal, order = (found.pop() if len(found) == 1 else "" for found in (decimals, orders))
        return Spelling(decimal, order)


@lru_cache(256)  # the columns of a wide table are mostly alike
def _hint(given: Spelling, settled: Any, shown: str, learned: Any) -> Spelling:
    sure = Spelling("" if shown == IN_DOUBT else shown)
    return reduce(
        Spelling.otherwise, filter(None, [given, settled, sure, learned, Spelling(shown)])
    )


def _without_markers(column: pl.Series, missing: Sequence[str]) -> pl.Series:
    """Null for a number that stands for a gap, such as -999, however it was written."""
    markers = [number for word in missing if (number := as_number(word, ".")) is not None]
    if not markers or not column.dtype.is_numeric():
        return column
    return column.set(column.cast(pl.Float64).is_in(markers).fill_null(False), None)


def shown_decimal(rows: list[list[str]], separator: str | None) -> str:
    """The decimal mark, if the cells that can be read in only one way agree on it."""
    marked = (cell for cell in chain.from_iterable(rows) if "." in cell or "," in cell)
    shown: set[str] = set()
    for cell in islice(marked, 300):
        marks = [mark for mark in DECIMALS if as_number(cell, mark) is not None]
        shown.update(marks if len(marks) == 1 else ())
    if len(shown) == 1:
        return shown.pop()
    return IN_DOUBT if separator == ";" else ""
