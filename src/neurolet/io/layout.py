"""The shape of the table in a file or sheet: its columns' names, and which rows are data."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import polars as pl

from neurolet.io.column import MAX_COLUMNS
from neurolet.io.dialect import SPACES, WIDE_SPACES
from neurolet.io.heading import Heading, Row, column_names, name_key
from neurolet.io.kinds import GAP_WORDS, NUMBER, option
from neurolet.io.textfile import Body
from neurolet.io.typist import Typist

_INTEGERS = re.compile(r"(?:[-+]?(?:0|[1-9][0-9]{0,17})\n)++")
_REALS = re.compile(r"(?:[-+]?(?!0[0-9])(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?\n)++")
_GAP_WORDS = frozenset(GAP_WORDS)
_GROUPED = re.compile(r"-?(\d{1,3}|[1-9]\d{0,2}[.,]\d{3})")


@dataclass
class Layout:
    names: list[str]
    has_header: bool
    unnamed: list[str]  # the columns to drop if they are empty
    body: Body

    def sheet_body(self, sheet: pl.DataFrame) -> pl.DataFrame:
        columns = sheet.slice(self.body.start).get_columns()[: len(self.names)]
        for j, dtype in enumerate(self.body.schema.values()):
            with suppress(pl.exceptions.InvalidOperationError):
                columns[j] = columns[j].cast(dtype)
        return pl.DataFrame(dict(zip(self.names, columns, strict=True)))

    def without_unused(self, table: pl.DataFrame) -> pl.DataFrame:
        empty = {name for name in self.unnamed if not table[name].count()}
        return table.drop(empty) if empty and len(empty) < table.width else table


def layout_of(
    head: list[Row],
    heading: Heading,
    separator: str | None,
    typist: Typist,
    trained: Sequence[str],
    target: str | None,
) -> Layout:
    """`separator` is None for a sheet; `trained` are the names in a model's training file."""
    body = [row for row in head[heading.start :] if any(row)]
    width = Counter(map(len, body)).most_common(1)[0][0] if body else 0
    if max(width, len(heading.header or ())) > MAX_COLUMNS:
        raise ValueError(f"it has over {MAX_COLUMNS:,} columns, the limit")
    used = max(map(_used_width, body), default=0)
    if heading.header is None:
        width = width if separator in (SPACES, WIDE_SPACES) else max(map(len, body))
        names = _headerless_names(width, used, typist, trained, target)
        unnamed = [name for name in names[used:] if name not in typist.learned]
    else:
        header = _full_header(heading.header, body, width, separator)
        names = _as_the_model_spells(column_names(header), typist)
        unnamed = [name for name, cell in zip(names, header, strict=True) if not cell]
    schema = dict.fromkeys(names, pl.String)
    gaps = {}
    commas = separator not in (",", None) and (typist.given.decimal or typist.file_decimal) == ","
    for name, cells in zip(names, zip_longest(*body, fillvalue=""), strict=False):
        words = _GAP_WORDS.intersection(cells)
        values = set(cells) - words
        if _seem_grouped(values, typist.file_decimal):
            typist.doubted.add(name)
        schema[name] = _plain_type(values, name, separator, commas, typist)
        if words - {""}:
            gaps[name] = min(words - {""})
    spare = set(unnamed)
    needed = _used_width(["" if name in spare else name for name in names])
    how = Body(heading.start, schema, gaps, needed, commas)
    return Layout(names, heading.header is not None, unnamed, how)


def _used_width(row: Row) -> int:
    return next((len(row) - k for k, cell in enumerate(reversed(row)) if cell), 0)


def _full_header(header: Row, body: list[Row], width: int, separator: str | None) -> Row:
    """Add blank names for R's unnamed first column, or for separators that end each row."""
    if len(header) >= width:
        return header
    if not any(any(row[len(header) :]) for row in body):
        return header + [""] * (width - len(header))
    firsts = [row[0] for row in body]
    counted = firsts == [str(i + 1) for i in range(len(body))] and len(body) > 2
    labelled = separator != "," and len(set(firsts)) == len(body)
    return ["", *header] if len(header) == width - 1 and (counted or labelled) else header


def _as_the_model_spells(names: list[str], typist: Typist) -> list[str]:
    """A model's "Age" is the file's "age ", if nothing else could be."""
    present = set(names)
    absent = [column.name for column in typist.columns if column.name not in present]
    if not absent:
        return names
    if absent == [f"x{j}" for j in range(len(names))]:  # it was fitted on an array
        return absent
    spare = present.difference(column.name for column in typist.columns)
    repeats = Counter(map(name_key, [*spare, *absent]))
    wanted = {name_key(name): name for name in absent if repeats[name_key(name)] == 2}
    return [wanted.get(name_key(name), name) if name in spare else name for name in names]


def _headerless_names(
    width: int, used: int, typist: Typist, trained: Sequence[str], target: str | None
) -> list[str]:
    """`used` columns have something in them; the rest of `width` may be stray separators."""
    numbered = [str(j) for j in range(width)]
    features = [column.name for column in typist.columns]
    if not features:
        return numbered
    choices = [list(trained), [name for name in trained if name != target], features]
    if not trained and all(map(str.isdecimal, features)):
        choices.append([str(j) for j in range(max(len(features), *map(int, features)) + 1)])
    fitting = [names for names in choices if names and used <= len(names) <= width]
    if not fitting:
        expected = " or ".join(map(str, sorted({len(names) for names in choices if names})))
        raise ValueError(
            f"it has {used} columns and no header, but the model expects {expected}; "
            f"if the first row is a header, read it with {option('header', True)}"
        )
    names = max(fitting, key=len)
    return names + [f"Unnamed: {j}" for j in range(len(names), width)]


def _seem_grouped(cells: set[str], mark: str) -> bool:
    """Whether numbers run 987, 1,147, 1,200: the mark in them would be an odd decimal mark."""
    if not all(map(_GROUPED.fullmatch, cells)):
        return False
    marked = sum((mark or ".") in cell for cell in cells)
    return marked >= 3 and any(len(cell) == 3 for cell in cells)


def _plain_type(
    cells: set[str], name: str, separator: str | None, commas: bool, typist: Typist
) -> Any:
    """The type that polars can read a column as at once, with the result that `kinds` gives."""
    hint = typist.hint(name)
    if typist.known_kind(name) not in (None, NUMBER) or hint.missing or not cells:
        return pl.String
    text = "\n".join(cells) + "\n"
    if _INTEGERS.fullmatch(text):
        return pl.Int64
    if name in typist.doubted:
        return pl.String
    if commas:
        plain = "." not in text and _REALS.fullmatch(text.replace(",", "."))
        return pl.Float64 if plain else pl.String
    pointed = hint.decimal == "." or (separator == "," and not hint.decimal)
    if separator is None:  # a sheet's own numbers have points, whatever the user's mark
        pointed = typist.file_decimal != ","
    return pl.Float64 if pointed and _REALS.fullmatch(text) else pl.String
