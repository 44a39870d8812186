"""One file as people save it: its format, its columns, and its typed rows."""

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
from neurolet.io.datasets import dataset_format, read_dataset
from neurolet.io.dialect import ALIGNED, separator_named
from neurolet.io.forks import require_polars_threads
from neurolet.io.inference import Requests, TypeInference
from neurolet.io.kinds import DATE_ORDERS, DECIMALS, MISSING_WORDS, Spelling, option
from neurolet.io.names import Row, names_by_position, names_from_header, padded_header, used_width
from neurolet.io.outline import Outline
from neurolet.io.parquet import scan_parquet
from neurolet.io.plan import ReadPlan
from neurolet.io.rows import data_rows
from neurolet.io.textfile import Body, Content, TextFile, open_bytes
from neurolet.io.workbook import Sheet

Pairs = Iterable[tuple[str, str]]
Source = pl.LazyFrame | Sheet | TextFile
_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, csv.Error, pl.exceptions.PolarsError)
_CHOICES: dict[str, tuple] = {
    "decimal": DECIMALS,
    "date_order": DATE_ORDERS,
    "header": (True, False),
}
_CHOICES["header_rows"] = tuple(range(1, 10))
_NULL_WORDS = frozenset(filter(None, MISSING_WORDS))


class Options(TypedDict, total=False):
    decimal: str | None
    date_order: str | None
    missing: str | float | Sequence[str | float] | None
    categorical: str | Sequence[str] | None
    header: bool | None
    header_rows: int | None
    separator: str | None
    encoding: str | None
    sheet: str | int | None
    every_row: bool
    columns: Sequence[Column]
    names: Sequence[str]
    target: str | None
    requests: Requests


class TableFile:
    """A file that is examined once, and then read whole or in chunks. See `read_table`.

    `whole` unpacks a compressed file once and keeps it, instead of on each pass. `partition`
    is the columns that a Parquet file has in its path.
    """

    def __init__(
        self, path: PathLike, whole: bool = False, partition: Pairs = (), **options: Unpack[Options]
    ) -> None:
        _check(options)
        require_polars_threads()
        self._options = options
        self._known = [column.name for column in options.get("columns", ())]
        missing, categorical = (_listed(options.get(name)) for name in ("missing", "categorical"))
        given = Spelling(options.get("decimal") or "", options.get("date_order") or "", missing)
        self.requests = options.get("requests") or Requests()
        self._types = TypeInference(given, options.get("columns", ()), categorical, self.requests)
        self.plan = ReadPlan(str(path), columns=self._types.settled)
        self._unnamed: list[str] = []  # to drop if they are empty
        self._index: list[str] = []  # to drop unless they are asked for
        separator = separator_named(options.get("separator"))
        path = Path(path).expanduser()
        content = path if path.is_file() else path.read_bytes()  # a pipe reads only once
        with self._naming_the_file():
            self._source = source = self._open(content, whole, separator)
            if isinstance(source, pl.LazyFrame):
                names = source.collect_schema().names()
                folders = {k: pl.lit(v, pl.String) for k, v in partition if k not in names}
                names += folders
                self.names = names_from_header(names, self._known) if self._known else names
                renamed = dict(zip(names, self.names, strict=True))
                self._source = source.with_columns(**folders).rename(renamed)
            else:
                self.plan.found |= source.found
                self._body = self._find_body(source.head, source.separator, source.lines_before)
                self.names = list(self._body.schema)

    def names_for(self, keys: Iterable[object]) -> list[str]:
        """The columns in which to look up `keys`; pandas' index counts only if they name it."""
        named = {part for key in keys for part in (key, *str(key).split(","))}
        return [name for name in self.names if name not in self._index or name in named]

    def read(self) -> pl.DataFrame:
        if not (frames := list(self.chunks(None))):
            raise ValueError(f"{self.plan.path}: it has no rows of data")
        empty = [name for name in self._unnamed if not frames[0][name].count()]
        if not 0 < len(empty) < len(self.names):
            return frames[0]
        self.plan.dropped |= dict.fromkeys(empty, "it has no name and no value")
        return frames[0].drop(empty)

    def chunks(self, size: int | None = 2**24) -> Iterator[pl.DataFrame]:
        """The rows in order, about `size` bytes at a time, or all at once. A workbook comes whole.

        The first chunk in which a column has a value settles its kind and spelling, also for
        later calls. Empty unnamed columns are kept, as only `read` sees them whole.
        """
        source = self._source
        every_row = self._options.get("every_row", False)
        self.plan.n_rows = 0
        with self._naming_the_file():
            if isinstance(source, pl.LazyFrame):
                frames = self._stored_chunks(source, size)
            else:
                schema = self._body.schema | dict.fromkeys(self.requests.verbatim, pl.String)
                words = {n: w for n, w in self._body.null_words.items() if schema[n] != pl.String}
                blocks = source.blocks(self._body._replace(schema=schema, null_words=words), size)
                frames = data_rows(blocks, self._types, self.plan, every_row)
            for frame in frames:
                self.plan.n_rows += frame.height
                yield frame

    def _stored_chunks(self, table: pl.LazyFrame, size: int | None) -> Iterator[pl.DataFrame]:
        index = [
            name for name in self._index if name not in (*self._known, *self.requests.verbatim)
        ]
        self.plan.dropped = dict.fromkeys(index, "it is the index that pandas stored")
        rows = table.select(pl.len()).collect().item()
        step = (size // (8 * len(self.names)) if size else rows) + 1
        for start in range(0, rows, step):
            frame = table.slice(start, step).collect()
            yield self._types.typed(frame, start, self.plan.found["format"] == "Parquet").drop(
                index
            )

    def _open(self, content: Content, whole: bool, separator: str | None) -> Source:
        with open_bytes(content) as file:
            mark = file.read(4)
            if mark == b"PAR1":
                self.plan.found["format"] = "Parquet"
                table, self._index = scan_parquet(content)
                return table
            if mark in _WORKBOOK_MARKS:
                return Sheet(mark + file.read(), self._options.get("sheet"))
            content = mark + file.read() if whole and not hasattr(file, "raw") else content
        text = TextFile(content, self._options.get("encoding"))
        if separator or not (name := dataset_format(text.start)):
            text.split(separator, self._known)
            return text
        self.plan.found |= {"format": name, "encoding": text.encoding}
        with text.open() as file:
            return read_dataset(name, file.read().removeprefix("\ufeff"), self._known).lazy()

    def _find_body(self, head: list[Row], separator: str | None, lines: Sequence[int]) -> Body:
        """`lines` says how many lines come before each row of the head."""
        if not any(map(any, head)):
            raise ValueError("it is empty, or its first line opens a quote that is never closed")
        options = self._options
        outline = Outline(head, options.get("every_row", False))
        top = outline.header_rows(options.get("header"), options.get("header_rows"), self._known)
        self.plan.skip(range(1, lines[top.start] + 1), "above the table")
        rows = [row for row in head[top.stop :] if any(row)]
        width = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
        if max(width, len(head[top.start])) > MAX_COLUMNS:
            raise ValueError(f"it has over {MAX_COLUMNS:,} columns, the limit")
        if top:
            self.plan.found["header line"] = lines[top.start] + 1
            self.plan.skip(range(lines[top.start + 1] + 1, lines[top.stop] + 1), "units or labels")
            header = padded_header(outline.header(top, self._known), rows, width, separator)
            names = names_from_header(header, self._known)
        else:
            used = max(map(used_width, rows))
            width = width if separator in ALIGNED else max(map(len, rows))
            trained = options.get("names", ()), options.get("target")
            names = names_by_position(width, used, self._known, *trained)
            header = [
                n if j < used or n in self._types.learned else "" for j, n in enumerate(names)
            ]
        self._unnamed = [name for name, cell in zip(names, header, strict=True) if not cell]
        rows = [row for row in head[top.stop : len(head) - outline.n_notes(head[::-1])] if any(row)]
        schema = self._types.plain_types(names, rows, separator)
        found = zip(names, map(_NULL_WORDS.intersection, zip_longest(*rows)), strict=False)
        words = {name: min(words) for name, words in found if words}
        commas = self._types.decimal_comma
        return Body(top.stop, schema, words, used_width(header), commas, outline.n_notes)

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError as error:
            advice = f"name the encoding, as in {option('encoding', 'cp1252')}"
            raise ValueError(f"{self.plan.path}: {error}; {advice}") from None
        except ValueError as error:
            raise ValueError(f"{self.plan.path}: {error}") from None
        except _DAMAGE as error:
            problem = str(error).partition("\n")[0]
            raise ValueError(f"{self.plan.path}: it is damaged: {problem}") from None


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
