"""Reading a table from a file as people save it."""

import codecs
import csv
import lzma
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import TypedDict, Unpack

import polars as pl

from neurolet.files import PathLike
from neurolet.io.column import MAX_COLUMNS, Column
from neurolet.io.dialect import ALIGNED, separator_named
from neurolet.io.forks import require_polars_threads
from neurolet.io.heading import find_heading
from neurolet.io.inference import TypeInference
from neurolet.io.kinds import DATE_ORDERS, DECIMALS, GAP_WORDS, Spelling, option
from neurolet.io.names import names_by_position, names_from_header, padded_header, used_width
from neurolet.io.rows import typed_rows
from neurolet.io.textfile import Body, TextFile, open_bytes
from neurolet.io.workbook import Sheet

_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, csv.Error, pl.exceptions.PolarsError)
_CHOICES = {"decimal": DECIMALS, "date_order": DATE_ORDERS, "header": (True, False)}
_NULL_WORDS = frozenset(filter(None, GAP_WORDS))


class Options(TypedDict, total=False):
    decimal: str | None
    date_order: str | None
    missing: str | float | Sequence[str | float] | None
    categorical: str | Sequence[str] | None
    header: bool | None
    separator: str | None
    encoding: str | None
    sheet: str | int | None
    columns: Sequence[Column]
    names: Sequence[str]
    target: str | None


def read_table(path: PathLike, **options: Unpack[Options]) -> pl.DataFrame:
    """Read CSV, tab-separated or space-aligned text (compressed or not), Parquet or a workbook.

    The format, encoding, separator, header and each column's type are worked out from the
    contents. What stays ambiguous is a ValueError that names the option which settles it.

    Args:
        path: The file.
        decimal: "." or ",", for numbers such as 1,234.
        date_order: "dmy", "mdy" or "ymd", for dates such as 03/04/2024.
        missing: Words or numbers that mean a missing value, besides blanks, NA, ? and the like.
        categorical: Names of columns to take as categories, whatever their cells look like.
        header: Whether a row names the columns. Without one, they are "0", "1" and so on.
        separator: A character, "tab", or "space" for aligned columns.
        encoding: The name of one that Python knows.
        sheet: A workbook's sheet, by name or by number from 0.
        columns: A model's columns, to read each with the type and spelling that it learned.
        names: The columns of that model's training file, for a file without a header.
        target: The one of `names` that such a file may lack.

    Returns:
        A polars DataFrame of shape (rows, columns).
    """
    return TableFile(path, in_memory=True, **options).read()


class TableFile:
    """A file that is examined once, and then read whole or in chunks. See `read_table`.

    `in_memory` unpacks a compressed file once and keeps it, instead of on each pass.
    """

    def __init__(self, path: PathLike, in_memory: bool = False, **options: Unpack[Options]) -> None:
        _check(options)
        require_polars_threads()
        self.path = path = Path(path).expanduser()
        missing, categorical = (_listed(options.get(name)) for name in ("missing", "categorical"))
        given = Spelling(options.get("decimal") or "", options.get("date_order") or "", missing)
        self._types = TypeInference(given, options.get("columns", ()), categorical)
        self.settled = self._types.settled  # the kind and spelling of each column with a value
        self._unnamed: list[str] = []  # to drop if they are empty
        known = [column.name for column in options.get("columns", ())]
        separator = separator_named(options.get("separator"))
        content = path if path.is_file() else path.read_bytes()  # a pipe reads only once
        with self._naming_the_file(), open_bytes(content) as file:
            mark = file.read(4)
            self._source: pl.LazyFrame | Sheet | TextFile
            if mark == b"PAR1":
                self._source = pl.scan_parquet(content, glob=False, hive_partitioning=False)
                self.width = self._source.collect_schema().len()
                return
            if mark in _WORKBOOK_MARKS:
                self._source = Sheet(mark + file.read(), options.get("sheet"))
            else:
                content = mark + file.read() if in_memory and not hasattr(file, "raw") else content
                self._source = TextFile(content, options.get("encoding"), separator, known)
            self._body = self._find_body(self._source.head, self._source.separator, known, options)
            self.width = len(self._body.schema)

    def read(self) -> pl.DataFrame:
        if not (frames := list(self.chunks(None))):
            raise ValueError(f"{self.path}: it has no rows of data")
        empty = [name for name in self._unnamed if not frames[0][name].count()]
        return frames[0].drop(empty) if 0 < len(empty) < self.width else frames[0]

    def chunks(self, size: int | None = 2**24) -> Iterator[pl.DataFrame]:
        """The rows in order, about `size` bytes at a time, or all at once. A workbook comes whole.

        The first chunk in which a column has a value settles its kind and spelling, also for
        later calls. Empty unnamed columns are kept, as only `read` sees them whole.
        """
        source = self._source
        with self._naming_the_file():
            if not isinstance(source, pl.LazyFrame):
                yield from typed_rows(source.blocks(self._body, size), self._types, str(self.path))
                return
            rows = source.select(pl.len()).collect().item()
            step = (size // (8 * self.width) if size else rows) + 1
            for start in range(0, rows, step):
                yield self._types.typed(source.slice(start, step).collect(), start)

    def _find_body(
        self, head: list[list[str]], separator: str | None, known: list[str], options: Options
    ) -> Body:
        if not any(map(any, head)):
            raise ValueError("it is empty, or its first line opens a quote that is never closed")
        header, start = find_heading(head, options.get("header"), known)
        rows = [row for row in head[start:] if any(row)]
        width = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
        if max(width, len(header or ())) > MAX_COLUMNS:
            raise ValueError(f"it has over {MAX_COLUMNS:,} columns, the limit")
        if header is None:
            used = max(map(used_width, rows))
            width = width if separator in ALIGNED else max(map(len, rows))
            names = names_by_position(
                width, used, known, options.get("names", ()), options.get("target")
            )
            header = [
                n if j < used or n in self._types.learned else "" for j, n in enumerate(names)
            ]
        else:
            header = padded_header(header, rows, width, separator)
            names = names_from_header(header, known)
        self._unnamed = [name for name, cell in zip(names, header, strict=True) if not cell]
        schema = self._types.plain_types(names, rows, separator)
        found = zip(names, map(_NULL_WORDS.intersection, zip_longest(*rows)), strict=False)
        words = {name: min(words) for name, words in found if words and schema[name] != pl.String}
        return Body(start, schema, words, used_width(header), self._types.decimal_comma)

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError as error:
            advice = f"name the encoding, as in {option('encoding', 'cp1252')}"
            raise ValueError(f"{self.path}: {error}; {advice}") from None
        except ValueError as error:
            raise ValueError(f"{self.path}: {error}") from None
        except _DAMAGE as error:
            raise ValueError(f"{self.path}: it is damaged: {error}".partition("\n")[0]) from None


def _check(options: Options) -> None:
    for name, value in options.items():
        if name not in Options.__annotations__:
            raise TypeError(f"{name!r} is not an option of read_table")
        if name in _CHOICES and value not in (None, *_CHOICES[name]):
            raise ValueError(f"{name} should be one of {_CHOICES[name]}, not {value!r}")
    try:
        codecs.lookup(encoding := options.get("encoding") or "utf-8")
    except LookupError:
        raise ValueError(f"encoding {encoding!r} is not one that Python knows") from None


def _listed(words: object) -> tuple[str, ...]:
    if isinstance(words, Iterable) and not isinstance(words, str):
        return tuple(map(str, words))
    return () if words is None else (str(words),)
