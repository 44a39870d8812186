"""A text file's records as a frame: whole, or block by block."""

import bz2
import csv
import gzip
import io
import lzma
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import charset_normalizer
import polars as pl

from neurolet.io.dialect import dialect_of
from neurolet.io.kinds import option

HEAD_ROWS = 500
SHORT = "\0short"  # an extra column, if some records lack their last cells: true for those
_HEAD_SIZE = 2**17
_DECOMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh91": bz2, b"\xfd7zXZ": lzma}
# Unicode and the Windows code pages; the earlier wins where the text suits two equally.
_ENCODINGS = [
    *("utf_8", "utf_16", "utf_32", "utf_16_le", "utf_16_be"),
    *(f"cp{page}" for page in (1252, 1250, 1251, 1253, 1254, 1255, 1256, 1257, 932, 949, 950)),
    *("gb18030", "latin_1"),
]


def open_bytes(content: Path | bytes) -> IO[bytes]:
    return content.open("rb") if isinstance(content, Path) else io.BytesIO(content)


class Body(NamedTuple):
    """How to read the records that follow the heading."""

    start: int  # among the first rows
    schema: dict[str, Any]  # plainly written numbers, and text
    gaps: dict[str, str]  # the word for a gap, in columns of plain numbers
    needed: int  # a record with fewer cells is short; any further columns seem unused
    decimal_comma: bool


class TextFile:
    """`head` is the first rows, stripped. `known` are a model's column names.

    `in_memory` unpacks a compressed file once and keeps it, instead of on each pass.
    """

    def __init__(
        self,
        content: Path | bytes,
        encoding: str | None,
        separator: str | None,
        known: Sequence[str] = (),
        in_memory: bool = False,
    ) -> None:
        self._content = content
        with open_bytes(content) as file:
            start = file.read(8)
        self._packing = next((m for k, m in _DECOMPRESSORS.items() if start.startswith(k)), None)
        if self._packing and in_memory:
            with self._open_bytes() as file:
                self._content = file.read()
                self._packing = None
        self.encoding = encoding or self._detect_encoding()
        with self._open_text() as file:
            lines = file.readlines(_HEAD_SIZE)
            lines += [file.readline() for _ in range(20 - len(lines))]
            head = "".join(lines).removeprefix("\ufeff")
            line_ends = file.newlines
        self.dialect = dialect_of(head, separator, known)
        records = self.dialect.head(head, HEAD_ROWS)
        self._lines_before = [0] + [line for line, _ in records]
        self.head = [cells for _, cells in records]
        dialect = self.dialect
        spaced_quotes = f"{dialect.separator} {dialect.quote}" in head
        self._suits_polars = not (dialect.is_aligned or dialect.escape or spaced_quotes)
        as_polars_reads = self.encoding == "utf_8" and line_ends in ("\n", "\r\n")
        self._is_direct = as_polars_reads and not self._packing

    def whole(self, body: Body) -> pl.DataFrame:
        if self._is_direct:
            frame = self._by_polars(self._content, self._lines_before[body.start], body)
            if frame is not None:
                return frame
        return next(self.blocks(body, -1), pl.DataFrame(schema=body.schema))

    def blocks(self, body: Body, size: int) -> Iterator[pl.DataFrame]:
        """About `size` characters at a time. The last block has all of a file's closing lines."""
        line = self._lines_before[body.start]
        more = ""
        margin = min(abs(size), 2**14)
        with self._open_text() as file:
            for _ in range(line):
                file.readline()
            while block := more + file.read(size - len(more)):
                block = self._completed(block, file)
                more = file.read(margin)
                if len(more) < margin:
                    block = block + more
                    more = ""
                block = block.removeprefix("\ufeff").removesuffix("\x1a")
                frame = self._by_polars(block.encode(), 0, body)
                yield self._by_csv(block, line, body) if frame is None else frame
                line += block.count("\n")

    def _completed(self, block: str, file: IO[str]) -> str:
        """`block` and the rest of the record that it ends in."""
        quote = self.dialect.quote
        parts = [block, file.readline()]
        count = self._quotes_in(parts[0] + parts[1]) if quote in block or quote in parts[1] else 0
        while count % 2 and parts[-1] and len(parts) < 10_000:  # further on, it is an inch mark
            parts.append(file.readline())
            count += self._quotes_in(parts[-1])
        return "".join(parts)

    def _quotes_in(self, text: str) -> int:
        quote = self.dialect.quote
        escape = self.dialect.escape
        return text.count(quote) - (text.count(escape + quote) if escape else 0)

    def _by_polars(self, source: Path | bytes, skip: int, body: Body) -> pl.DataFrame | None:
        """The quick way, for well-formed records: with numbers read at once, or else as text."""
        if not self._suits_polars:
            return None
        for types in (body.schema, dict.fromkeys(body.schema, pl.String)):
            gaps = {name: word for name, word in body.gaps.items() if types[name] != pl.String}
            commas = body.decimal_comma and types is body.schema
            with suppress(pl.exceptions.PolarsError):
                options = {"null_values": gaps or None, "decimal_comma": commas}
                frame = self._read_csv(source, skip, schema=types, **options)
                # A row of NA is a row, and must not pass for an empty line.
                if gaps and empty_rows(frame).any():
                    continue
                if commas and _has_points_in_numbers(frame, _bytes_after(source, skip)):
                    continue
                if body.needed > 1 and frame.to_series(body.needed - 1).has_nulls():
                    frame = frame.hstack([self._short(_bytes_after(source, skip), body)])
                return frame
        return None

    def _short(self, text: bytes, body: Body) -> pl.Series:
        """Polars pads short records, so add a cell to every line and see where it lands."""
        ending = f"{self.dialect.separator}x\n".encode()
        text = text.replace(b"\r\n", b"\n").removesuffix(b"\n").replace(b"\n", ending) + ending
        places = range(len(body.schema) + 1)
        schema = dict.fromkeys(map(str, places), pl.String)
        marks = self._read_csv(text, 0, schema=schema, columns=list(places[body.needed :]))
        return marks.select(pl.all_horizontal(pl.all().is_null()).alias(SHORT)).to_series()

    def _read_csv(self, source: Path | bytes, skip: int, **options: Any) -> pl.DataFrame:
        dialect: Any = {"separator": self.dialect.separator, "quote_char": self.dialect.quote}
        options |= dialect
        return pl.read_csv(source, has_header=False, skip_lines=skip, glob=False, **options)

    def _by_csv(self, text: str, lines_before: int, body: Body) -> pl.DataFrame:
        """The tolerant way, which also says on which line a record is malformed."""
        rows = []
        short = []
        width = len(body.schema)
        line = 0
        try:
            for line, cells in self.dialect.records(text):
                too_few = self.dialect.is_aligned and any(cells) and len(cells) < width
                if too_few or any(cell.strip() for cell in cells[width:]):
                    raise ValueError(
                        f"line {lines_before + line} has {len(cells)} cells, but the table has "
                        f"{width} columns; correct it, or name the separator, as in "
                        f"{option('separator', ';')}"
                    )
                rows.append(cells[:width] + [""] * (width - len(cells)))
                short.append(len(cells) < body.needed)
        except csv.Error as error:
            raise ValueError(
                f"line {lines_before + line + 1} is malformed, most likely in its quotes: {error}"
            ) from None
        columns = zip(body.schema, zip(*rows, strict=True), strict=False)
        frame = pl.DataFrame(dict(columns), schema=dict.fromkeys(body.schema, pl.String))
        return frame.hstack([pl.Series(SHORT, short)]) if any(short) else frame

    def _open_bytes(self) -> IO[bytes]:
        if not self._packing:
            return open_bytes(self._content)
        content = self._content
        return self._packing.open(content if isinstance(content, Path) else io.BytesIO(content))

    def _open_text(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(self._open_bytes(), self.encoding)

    def _detect_encoding(self) -> str:
        # Cells are not prose: no reading is thrown out for looking odd, least of all valid UTF-8.
        sample = self._telling_bytes()
        matches = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=math.inf)
        if (best := matches.best()) is None:
            raise ValueError(
                f"it is not text in a usual encoding; name one, as in {option('encoding', 'cp437')}"
            )
        tied = [m for m in matches if not best < m or (m.encoding == "utf_8" and 0 not in sample)]
        names = {name for match in tied for name in match.could_be_from_charset}
        return next((name for name in _ENCODINGS if name in names), "utf_8")

    def _telling_bytes(self) -> bytes:
        """The part of the file that shows its encoding: the first lines that are not ASCII."""
        with self._open_bytes() as file:
            block = file.read(_HEAD_SIZE)
            if block.count(0) > len(block) // 20:  # UTF-16 or UTF-32, whose lines cannot be cut out
                return block[: 2**14]
            while block and block.isascii():
                block = file.read(_HEAD_SIZE)
            lines = (block + file.readline(_HEAD_SIZE)).splitlines(keepends=True)
            return b"".join(line for line in lines if not line.isascii())


def empty_rows(frame: pl.DataFrame) -> pl.Series:
    """Which rows have nothing in any cell."""
    rows = pl.int_range(frame.height, eager=True)
    for column in map(frame.to_series, range(frame.width)):
        column = column if len(rows) == frame.height else column.gather(rows)
        if column.dtype == pl.String:
            column = column.str.strip_chars().replace("", None)
        if (rows := rows.filter(column.is_null())).is_empty():
            break
    return pl.repeat(False, frame.height, eager=True).scatter(rows, True)


def _bytes_after(source: Path | bytes, n_lines: int) -> bytes:
    if isinstance(source, bytes) and not n_lines:
        return source
    with open_bytes(source) as file:
        for _ in range(n_lines):
            file.readline()
        return file.read()


def _has_points_in_numbers(frame: pl.DataFrame, text: bytes) -> bool:
    """Told of decimal commas, polars still takes 1.234 for a fraction."""
    if b"." not in text:
        return False
    texts = (column for column in frame if column.dtype == pl.String)
    return text.count(b".") > sum(t.str.count_matches(".", literal=True).sum() for t in texts)
