"""A text file's records as a frame: whole, or block by block."""

import bz2
import csv
import gzip
import io
import lzma
import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import charset_normalizer
import polars as pl

from neurolet.tables.dialect import dialect_of
from neurolet.tables.kinds import option

HEAD_ROWS = 500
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


class TextFile:
    """`head` is the first rows, stripped. A `schema` names the columns and marks numbers."""

    def __init__(self, content: Path | bytes, encoding: str | None, separator: str | None) -> None:
        self._content = content
        with open_bytes(content) as file:
            start = file.read(8)
        self._packing = next((m for k, m in _DECOMPRESSORS.items() if start.startswith(k)), None)
        self.encoding = encoding or self._detect_encoding()
        with self._open_text() as file:
            lines = file.readlines(_HEAD_SIZE)
            lines += [file.readline() for _ in range(20 - len(lines))]
            head = "".join(lines).removeprefix("\ufeff")
            line_ends = file.newlines
        self.dialect = dialect_of(head, separator)
        records = self.dialect.head(head, HEAD_ROWS)
        self._lines_before = [0] + [line for line, _ in records]
        self.head = [cells for _, cells in records]
        dialect = self.dialect
        spaced_quotes = f"{dialect.separator} {dialect.quote}" in head
        self._suits_polars = not (dialect.is_aligned or dialect.escape or spaced_quotes)
        as_polars_reads = self.encoding == "utf_8" and line_ends in ("\n", "\r\n")
        self._is_direct = as_polars_reads and not self._packing

    def whole(self, start: int, schema: Mapping[str, Any], gaps: dict[str, str]) -> pl.DataFrame:
        """The records from `head[start]` on. `gaps` has the word for a gap in some columns."""
        if self._is_direct:
            frame = self._by_polars(self._content, self._lines_before[start], schema, gaps)
            if frame is not None:
                return frame
        return next(self.blocks(start, schema, gaps, -1), pl.DataFrame(schema=schema))

    def blocks(
        self, start: int, schema: Mapping[str, Any], gaps: dict[str, str], size: int
    ) -> Iterator[pl.DataFrame]:
        """As `whole`, about `size` characters at a time."""
        line = self._lines_before[start]
        with self._open_text() as file:
            for _ in range(line):
                file.readline()
            while block := file.read(size):
                block = self._completed(block, file).removeprefix("\ufeff").removesuffix("\x1a")
                frame = self._by_polars(block.encode(), 0, schema, gaps)
                yield self._by_csv(block, line, list(schema)) if frame is None else frame
                line += block.count("\n")

    def _completed(self, block: str, file: IO[str]) -> str:
        """`block` and the rest of the record that it ends in."""
        quote, parts = self.dialect.quote, [block, file.readline()]
        count = self._quotes_in(parts[0] + parts[1]) if quote in block or quote in parts[1] else 0
        while count % 2 and parts[-1] and len(parts) < 10_000:  # further on, it is an inch mark
            parts.append(file.readline())
            count += self._quotes_in(parts[-1])
        return "".join(parts)

    def _quotes_in(self, text: str) -> int:
        quote, escape = self.dialect.quote, self.dialect.escape
        return text.count(quote) - (text.count(escape + quote) if escape else 0)

    def _by_polars(
        self, source: Path | bytes, skip: int, schema: Mapping[str, Any], gaps: dict[str, str]
    ) -> pl.DataFrame | None:
        """The quick way, for well-formed records: with numbers read at once, or else as text."""
        if not self._suits_polars:
            return None
        for types in (schema, dict.fromkeys(schema, pl.String)):
            null_values = {name: gaps[name] for name in gaps if types[name] != pl.String}
            with suppress(pl.exceptions.PolarsError):
                frame = pl.read_csv(
                    source,
                    has_header=False,
                    separator=self.dialect.separator,
                    quote_char=self.dialect.quote,
                    skip_lines=skip,
                    schema=types,
                    null_values=null_values or None,
                    glob=False,
                )
                # A row of NA is a row, and must not pass for an empty line.
                if not null_values or not empty_rows(frame).any():
                    return frame
        return None

    def _by_csv(self, text: str, lines_before: int, names: list[str]) -> pl.DataFrame:
        """The tolerant way, which also says on which line a record is malformed."""
        rows, width, line = [], len(names), 0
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
        except csv.Error as error:
            raise ValueError(
                f"line {lines_before + line + 1} is malformed, most likely in its quotes: {error}"
            ) from None
        columns = zip(names, zip(*rows, strict=True), strict=False)
        return pl.DataFrame(dict(columns), schema=dict.fromkeys(names, pl.String))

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
    empty = pl.repeat(True, frame.height, eager=True)
    for column in sorted(frame.iter_columns(), key=lambda column: column.dtype == pl.String):
        if column.dtype == pl.String:
            column = column.str.strip_chars().replace("", None)
        empty &= column.is_null()
        if not empty.any():
            break
    return empty
