"""Reading a table from a file as people save it."""

import codecs
import csv
import lzma
import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

import polars as pl

from neurolet.io.column import Column
from neurolet.io.dialect import SPACES
from neurolet.io.forks import require_polars_threads
from neurolet.io.heading import heading_of
from neurolet.io.kinds import DATE_ORDERS, DECIMALS, Spelling, option
from neurolet.io.layout import Layout, layout_of
from neurolet.io.rows import typed_rows
from neurolet.io.textfile import HEAD_ROWS, TextFile, open_bytes
from neurolet.io.typist import Typist, shown_decimal
from neurolet.io.workbook import sheet_cells

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": SPACES, "comma": ",", "semicolon": ";"}
_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(path: str | os.PathLike[str], **options: Any) -> pl.DataFrame:
    """Read CSV, tab-separated or space-aligned text (compressed or not), Parquet or a workbook.

    The format, encoding, separator, header and each column's type are worked out from the
    contents. What stays ambiguous is a ValueError that names the option which settles it:

    decimal: "." or ",", for numbers such as 1,234.
    date_order: "dmy", "mdy" or "ymd", for dates such as 03/04/2024.
    missing: words that mean a gap, besides blanks, NA, ? and the like.
    categorical: names of columns to take as categories, whatever their cells look like.
    header: whether a row names the columns. Without one, they are "0", "1" and so on.
    separator: a character, "tab", or "space" for aligned columns.
    encoding: any that Python knows.
    sheet: a workbook's sheet, by name or by number from 0.
    columns: a model's columns, to read each with the type and spelling that the model learned.
    """
    return TableFile(path, in_memory=True, **options).read()


@dataclass
class TableFile:
    """A file that is examined once, and then read whole or in chunks. See `read_table`.

    `names` and `target` are the training file's column names and the target among them. With
    `columns`, they let a file without a header come with its target or without. `in_memory` is for
    a file that will be read whole: if it is compressed, it is then unpacked only once.
    """

    path: str | os.PathLike[str]
    _: KW_ONLY
    decimal: str | None = None
    date_order: str | None = None
    missing: str | Sequence[str] | None = None
    categorical: str | Sequence[str] | None = None
    header: bool | None = None
    separator: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    columns: Sequence[Column] = ()
    names: Sequence[str] = ()
    target: str | None = None
    in_memory: bool = False

    def __post_init__(self) -> None:
        self._check_options()
        require_polars_threads()
        path = Path(self.path).expanduser()
        self._content = path if path.is_file() else path.read_bytes()  # a pipe reads only once
        self._text: TextFile | None = None
        self._layout: Layout | None = None
        with self._naming_the_file():
            self._examine()

    @property
    def has_header(self) -> bool:
        return self._layout is None or self._layout.has_header

    @property
    def settled(self) -> dict[str, Column]:
        """The kind and spelling of each column that has shown a value so far."""
        return self._typist.settled

    def read(self) -> pl.DataFrame:
        frames = list(self.chunks(None))
        if not frames:
            raise ValueError(f"{self.path}: it has no rows of data")
        return self._layout.without_unused(frames[0]) if self._layout else frames[0]

    def chunks(self, size: int | None = 2**24) -> Iterator[pl.DataFrame]:
        """The rows in order, about `size` bytes at a time, or all at once. A workbook comes whole.

        The first chunk in which a column has a value settles its kind and spelling, also for
        later calls. Empty unnamed columns are kept, as only `read` sees them whole.
        """
        with self._naming_the_file():
            if self._layout is None:
                yield from self._stored_chunks(size)
                return
            text = self._text
            body = self._layout.body
            if text and size:
                blocks: Iterable[pl.DataFrame] = text.blocks(body, size)
            else:
                blocks = [text.whole(body) if text else self._cells]
            yield from typed_rows(blocks, self._typist, str(self.path))

    def _stored_chunks(self, size: int | None) -> Iterator[pl.DataFrame]:
        rows = self._stored.select(pl.len()).collect().item()
        step = (size // (8 * self.width) if size else rows) + 1
        for start in range(0, rows, step):
            yield self._typist.typed(self._stored.slice(start, step).collect(), start)

    def _examine(self) -> None:
        with open_bytes(self._content) as file:
            mark = file.read(4)
        given = Spelling(self.decimal or "", self.date_order or "", _listed(self.missing))
        self._typist = Typist(given, self.columns, _listed(self.categorical))
        if mark == b"PAR1":
            self._stored = pl.scan_parquet(self._content, glob=False, hive_partitioning=False)
            self.width = self._stored.collect_schema().len()
            return
        known = [column.name for column in self.columns]
        if mark in _WORKBOOK_MARKS:
            sheet = sheet_cells(self._content, self.sheet)
            head = [[(cell or "").strip() for cell in row] for row in sheet.head(HEAD_ROWS).rows()]
        else:
            self._text = TextFile(
                self._content, self.encoding, self.separator, known, self.in_memory
            )
            head = self._text.head
        if not any(map(any, head)):
            raise ValueError("it is empty, or its first line opens a quote that is never closed")
        heading = heading_of(head, self.header, known)
        separator = self._text.dialect.separator if self._text else None
        self._typist.file_decimal = shown_decimal(head[heading.start :], separator)
        self._layout = layout_of(head, heading, separator, self._typist, self.names, self.target)
        self.width = len(self._layout.names)
        if not self._text:
            self._cells = self._layout.sheet_body(sheet)

    def _check_options(self) -> None:
        choices = {"decimal": DECIMALS, "date_order": DATE_ORDERS, "header": (True, False)}
        for name, allowed in choices.items():
            if (value := getattr(self, name)) is not None and value not in allowed:
                raise ValueError(f"{name} should be one of {allowed}, not {value!r}")
        if self.separator is not None:
            self.separator = _SEPARATOR_NAMES.get(self.separator, self.separator)
            if len(self.separator.encode()) != 1 or self.separator in '"\r\n':
                raise ValueError(
                    f"separator should be a character, 'tab' or 'space', not {self.separator!r}"
                )
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(f"encoding {self.encoding!r} is not one that Python knows") from None

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError as error:
            advice = f"name the encoding, as in {option('encoding', 'cp1252')}"
            raise ValueError(f"{self.path}: {error}; {advice}") from None
        except ValueError as error:
            raise ValueError(f"{self.path}: {error}") from None
        except (*_DAMAGE, pl.exceptions.PolarsError) as error:
            problem = str(error).partition("\n")[0]
            raise ValueError(f"{self.path}: it is damaged: {problem}") from None


_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, csv.Error)


def _listed(words: Any) -> tuple[str, ...]:
    if words is None:
        return ()
    return (str(words),) if isinstance(words, str | int | float) else tuple(map(str, words))
