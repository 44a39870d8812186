"""Type inference for a file's columns: what one shows settles the others, and later chunks."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from itertools import chain, islice, zip_longest

import polars as pl

from neurolet.io.column import Column
from neurolet.io.conversion import as_levels, as_values, kind_of_text, narrowed
from neurolet.io.kinds import (
    CATEGORY,
    DECIMALS,
    EMPTY,
    MISSING_WORDS,
    NUMBER,
    AmbiguousError,
    Spelling,
)
from neurolet.io.spellings import as_number

Schema = dict[str, type[pl.DataType]]
VERBATIM = "\0"
_IN_DOUBT = "?"  # neither mark: where semicolons separate the cells, 1.234 is not safely a decimal
_MOST_LABELS = 1000
_UNKNOWN = Column("", EMPTY)
_SWAPPED = str.maketrans(",.", ".,")
_INTEGERS = re.compile(r"(?:[-+]?(?:0|[1-9][0-9]{0,17})\n)++")
_REALS = re.compile(r"(?:[-+]?(?!0[0-9])(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?\n)++")
_GROUPED = re.compile(r"-?(\d{1,3}|[1-9]\d{0,2}[.,]\d{3})")


@dataclass
class Requests:
    """What the reader's caller needs of some columns. It is set once their names are known."""

    verbatim: Collection[str] = ()  # copied untyped too, even if they are pandas' index
    unused: Collection[str] = ()  # may stay text if they cannot be read
    target: str | None = None  # a verbatim column that may hold classes
    has_classes: bool = False  # then it stays text if it has fractions: 2.1 and 2.10 are two
    labels: dict[str, str] = field(default_factory=dict)  # how it spelled its first few values


class TypeInference:
    """`given` is what the user said and `learned` a model's columns; reading fills `settled`."""

    def __init__(
        self,
        given: Spelling,
        learned: Sequence[Column],
        categorical: Sequence[str],
        requests: Requests,
    ):
        self.given = given
        self.categorical = frozenset(categorical)
        self.learned = {column.name: column for column in learned if column.used}
        self.settled: dict[str, Column] = {}
        self.requests = requests
        self.decimal_comma = False  # of the numbers in `plain_types`
        self._shown = Spelling()  # by the file as a whole
        self._doubted: set[str] = set()  # columns in which its mark seems to separate thousands

    def plain_types(self, names: list[str], rows: list[list[str]], separator: str | None) -> Schema:
        """The types that polars can parse at once, by the first rows. No separator: a sheet."""
        shown = _shown_decimal(rows) or (_IN_DOUBT if separator == ";" else "")
        self._shown = Spelling(shown)
        self.decimal_comma = separator not in (",", None) and (self.given.decimal or shown) == ","
        schema: Schema = dict.fromkeys(names, pl.String)
        for name, column in zip(names, zip_longest(*rows, fillvalue=""), strict=False):
            cells = set(column).difference(MISSING_WORDS)
            if _seem_grouped(cells, shown or "."):
                self._doubted.add(name)
            hint = self._hint(name)
            if self._known_kind(name) not in (None, NUMBER) or hint.missing or not cells:
                continue
            text = "\n".join(cells) + "\n"
            pointed = hint.decimal == "." or (not hint.decimal and separator == ",")
            if separator is None:  # a sheet's own numbers have points, whatever the user's mark
                pointed = shown != ","
            reals = text.translate(_SWAPPED) if self.decimal_comma else text * pointed
            if _INTEGERS.fullmatch(text):
                schema[name] = pl.Int64
            elif name not in self._doubted and _REALS.fullmatch(reals):
                schema[name] = pl.Float64
        return schema

    def typed(self, frame: pl.DataFrame, first_row: int = 0, stored: bool = False) -> pl.DataFrame:
        if unknown := self.categorical.difference(frame.columns):
            raise ValueError(f"categorical names {min(unknown)!r}, which is not one of its columns")
        columns = frame.get_columns() if stored else list(map(narrowed, frame.get_columns()))
        waiting = []
        for j, column in enumerate(columns):
            try:
                columns[j] = self._typed(column, first_row)
            except AmbiguousError:
                waiting.append(j)
        if waiting:
            spellings = [column.spelling for column in self.settled.values()]
            marks = {spelling.decimal for spelling in spellings} - {""}
            orders = {spelling.date_order for spelling in spellings} - {"", "hms"}
            mark, order = (found.pop() if len(found) == 1 else "" for found in (marks, orders))
            self._shown = Spelling(mark, order).otherwise(self._shown)
        for j in waiting:
            columns[j] = self._typed(columns[j], first_row, last_try=True)
        return pl.DataFrame(
            columns + [frame[n].alias(VERBATIM + n) for n in self.requests.verbatim]
        )

    def _known_kind(self, name: str) -> str | None:
        column = self.learned.get(name) or self.settled.get(name)
        return CATEGORY if name in self.categorical else column.kind if column else None

    def _hint(self, name: str) -> Spelling:
        """The user's word comes first, then the file's evidence, then what the model learned."""
        shown = self._shown._replace(decimal=_IN_DOUBT) if name in self._doubted else self._shown
        settled = self.settled.get(name, _UNKNOWN).spelling
        learned = self.learned.get(name, _UNKNOWN).spelling
        order = (learned, shown) if shown.decimal == _IN_DOUBT else (shown, learned)
        return _merged(self.given, settled, *order)

    def _typed(self, column: pl.Series, first_row: int, last_try: bool = False) -> pl.Series:
        name = column.name
        hint = self._hint(name)
        before = self.settled.get(name)
        if column.dtype != pl.String and name not in self.categorical:
            if not before and column.dtype.is_numeric() and column.count():
                self._settle(
                    name, NUMBER, hint._replace(date_order="") if hint.date_order else hint
                )
            return _without_markers(column, hint.missing)
        column = column.cast(pl.String)
        kind = self._known_kind(name) or kind_of_text(column, hint.missing)
        if kind == EMPTY:
            return pl.repeat(None, len(column), dtype=pl.Float64, eager=True).alias(name)
        if kind == CATEGORY:
            return self._levels(column, hint)
        try:
            values, found = as_values(column, kind, hint, first_row)
        except ValueError as error:
            unused = name in self.requests.unused or (self.learned and not self._known_kind(name))
            if unused and (last_try or not isinstance(error, AmbiguousError)):
                return column  # no reason to refuse the file
            if self._known_kind(name) or kind_of_text(column, hint.missing, True) != CATEGORY:
                raise
            return self._levels(column, hint)
        if name == self.requests.target and self.requests.has_classes and values.dtype.is_float():
            return self._levels(column, hint)
        if name == self.requests.target and len(self.requests.labels) < _MOST_LABELS:
            firsts = ((str(values[i]), column[i]) for i in values.arg_unique().head(_MOST_LABELS))
            self.requests.labels = {v: t.strip() for v, t in firsts if t} | self.requests.labels
        order = before.spelling.date_order if before and first_row else ""
        if order and found.date_order not in ("", order):
            change = f"from {order} to {found.date_order} dates after row {first_row}"
            raise ValueError(f"column {name!r} changes {change}")
        self._settle(name, kind, found.otherwise(hint))
        return _without_markers(values, hint.missing)

    def _levels(self, text: pl.Series, hint: Spelling) -> pl.Series:
        known = self.learned.get(text.name) or self.settled.get(text.name)
        text = as_levels(text, hint.missing, set(known.levels) if known else None)
        levels = ("NA",) * (
            "NA" in known.levels if known else (text == "NA").any()
        )  # it may be a place
        self._settle(text.name, CATEGORY, Spelling(missing=hint.missing), levels)
        return text.cast(pl.Categorical) if text.name in self.categorical else text

    def _settle(self, name: str, kind: str, found: Spelling, levels: tuple[str, ...] = ()) -> None:
        found = found._replace(decimal="") if found.decimal == _IN_DOUBT else found
        self.settled[name] = Column(name, kind, levels=levels, spelling=found)


@lru_cache(256)  # the columns of a wide table are mostly alike
def _merged(*spellings: Spelling) -> Spelling:
    return reduce(Spelling.otherwise, spellings)


def _without_markers(column: pl.Series, missing: Sequence[str]) -> pl.Series:
    """Null for a number that stands for a missing value, such as -999, however it was written."""
    markers = [number for word in missing if (number := as_number(word, ".")) is not None]
    if not markers or not column.dtype.is_numeric():
        return column
    return column.set(column.cast(pl.Float64).is_in(markers).fill_null(False), None)


def _shown_decimal(rows: list[list[str]]) -> str:
    """The decimal mark, if the cells that can be read in only one way agree on it."""
    marked = islice((cell for cell in chain(*rows) if "." in cell or "," in cell), 300)
    readings = ([m for m in DECIMALS if as_number(cell, m) is not None] for cell in marked)
    shown = {marks[0] for marks in readings if len(marks) == 1}
    return shown.pop() if len(shown) == 1 else ""


def _seem_grouped(cells: set[str], mark: str) -> bool:
    """Whether numbers run 987, 1,147, 1,200: the mark in them would be an odd decimal mark."""
    grouped = all(map(_GROUPED.fullmatch, cells))
    return grouped and sum(mark in cell for cell in cells) >= 3 and 3 in map(len, cells)
