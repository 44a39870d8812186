"""A text file's records as frames: whole, or block by block."""

import bz2
import csv
import gzip
import io
import lzma
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path
from typing import IO, NamedTuple

import charset_normalizer
import polars as pl

from neurolet.io.dialect import ALIGNED, dialect_of
from neurolet.io.inference import Schema
from neurolet.io.kinds import option
from neurolet.io.rows import Block, empty_rows

Content = Path | bytes
HEAD_ROWS = 500
TAIL_ROWS = 200  # the most lines of notes
_TAIL_SIZE = 2**14
_HEAD_SIZE = 2**17
_DECOMPRESSORS = {b"\x1f\x8b\x08": gzip, b"BZh": bz2, b"\xfd7z": lzma}
# Unicode and the Windows code pages; the earlier wins where the text suits two equally.
_ENCODINGS = [
    *("utf_8", "utf_16", "utf_32", "utf_16_le", "utf_16_be"),
    *(f"cp{page}" for page in (1252, 1250, 1251, 1253, 1254, 1255, 1256, 1257, 932, 949, 950)),
    *("gb18030", "latin_1"),
]


def open_bytes(content: Content) -> IO[bytes]:
    """The contents, unpacked if they are compressed."""
    file: IO[bytes] = content.open("rb") if isinstance(content, Path) else io.BytesIO(content)
    packing = _DECOMPRESSORS.get(file.read(3))
    file.seek(0)
    if packing and isinstance(content, Path):
        file.close()
        return packing.open(content)
    return packing.open(file) if packing else file


class Body(NamedTuple):
    """How to read the records that follow the heading."""

    start: int  # among the first rows
    schema: Schema  # plainly written numbers, and text
    null_words: dict[str, str]  # the word for a missing value, in columns of plain numbers
    needed: int  # a record with fewer cells is short; any further columns seem unused
    decimal_comma: bool
    n_notes: Callable[[Iterable[list[str]]], int]  # given the rows from the last upwards


class TextFile:
    """`start` is the first lines. After `split`, `head` is the first rows, stripped."""

    def __init__(self, content: Content, encoding: str | None) -> None:
        self._content = content
        self.encoding = encoding or encoding_of(content)
        with self.open() as file:
            lines = file.readlines(_HEAD_SIZE)
            lines += [file.readline() for _ in range(20 - len(lines))]
            as_polars_reads = self.encoding == "utf_8" and file.newlines in ("\n", "\r\n")
            self._is_direct = as_polars_reads and isinstance(
                file.buffer, io.BufferedReader | io.BytesIO
            )
        self.start = "".join(lines).removeprefix("\ufeff")

    def open(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(open_bytes(self._content), self.encoding)

    def split(self, separator: str | None, known: list[str]) -> None:
        """`known` are a model's column names."""
        self.dialect = dialect = dialect_of(self.start, separator, known)
        self.separator = dialect.separator
        self.found = {"format": "text", "encoding": self.encoding, "separator": self.separator}
        records = dialect.head(self.start, HEAD_ROWS)
        self.lines_before = [0] + [line for line, _ in records]
        self.head = [cells for _, cells in records]
        spaced_quotes = f"{self.separator} {dialect.quote}" in self.start
        self._suits_polars = not (self.separator in ALIGNED or dialect.escape or spaced_quotes)

    def blocks(self, body: Body, size: int | None) -> Iterator[Block]:
        """About `size` characters at a time, or all. The last block has all the closing lines."""
        line = self.lines_before[body.start]
        if self._is_direct and not size:
            with open_bytes(self._content) as file:
                file.seek(max(0, file.seek(0, io.SEEK_END) - _TAIL_SIZE))
                notes = self._n_notes(file.read().decode(errors="replace"), body)
            if not notes and (whole := self._by_polars(self._content, line, body)):
                yield whole._replace(first_line=line + 1)
                return
        more = ""
        margin = min(size or 1, _TAIL_SIZE)
        with self.open() as file:
            for _ in range(line):
                file.readline()
            while text := more + file.read(size - len(more) if size else -1):
                text = self._completed(text + file.readline(), file)
                notes = 0
                if len(more := file.read(margin)) < margin:
                    text = (text + more).removesuffix("\x1a").removesuffix("\n") + "\n"
                    notes = self._n_notes(text[-_TAIL_SIZE:], body)
                    text = text.rsplit("\n", notes + 1)[0] + "\n" if notes else text
                    more = ""
                text = text.removeprefix("\ufeff")
                block = self._by_polars(text.encode(), 0, body) or self._by_csv(text, line, body)
                yield block._replace(first_line=line + 1, n_notes=notes)
                line += text.count("\n")

    def _n_notes(self, end: str, body: Body) -> int:
        lines = end.removesuffix("\n").split("\n")[1:][-TAIL_ROWS:]
        rows = (next(iter(self.dialect.head(line, 1)), (0, [line]))[1] for line in reversed(lines))
        n = body.n_notes(rows)
        notes = "\n".join(lines[len(lines) - n :])
        closes_a_cell = self.dialect.quotes_in(notes) % 2 and self.dialect.quote + " " not in notes
        return 0 if closes_a_cell else n

    def _completed(self, block: str, file: IO[str]) -> str:
        """`block`, and the rest of any quoted cell that it ends in."""
        parts = [block]
        count = self.dialect.quotes_in(block)
        while count % 2 and parts[-1] and len(parts) < 10_000:  # further on, it is an inch mark
            parts.append(file.readline())
            count += self.dialect.quotes_in(parts[-1])
        return "".join(parts)

    def _by_polars(self, source: Content, skip: int, body: Body) -> Block | None:
        """The quick way, for well-formed records: with numbers parsed at once, or else as text."""
        read = partial(pl.read_csv, has_header=False, skip_lines=skip, glob=False)
        read = partial(read, separator=self.separator, quote_char=self.dialect.quote)
        as_text = Body(0, dict.fromkeys(body.schema, pl.String), {}, 0, False, body.n_notes)
        for _, schema, words, _, commas, _ in (body, as_text) if self._suits_polars else ():
            with suppress(pl.exceptions.PolarsError):
                frame = read(source, schema=schema, null_values=words or None, decimal_comma=commas)
                if words and empty_rows(frame).any():  # a row of NA is no empty line
                    continue
                if commas and _lost_points(frame, source, skip):  # it takes 1.234 for a fraction
                    continue
                if body.needed < 2 or not frame.to_series(body.needed - 1).has_nulls():
                    return Block(frame)
                # Polars pads short records, so add a cell to every line and see where it lands.
                lines = _bytes(source).replace(b"\r\n", b"\n").removesuffix(b"\n") + b"\n"
                lines = lines.replace(b"\n", f"{self.separator}x\n".encode())
                places = list(range(len(schema) + 1))
                schema = dict.fromkeys(map(str, places), pl.String)
                marks = read(lines, schema=schema, columns=places[body.needed :])
                return Block(frame, marks.select(pl.all_horizontal(pl.all().is_null())).to_series())
        return None

    def _by_csv(self, text: str, lines_before: int, body: Body) -> Block:
        """The tolerant way, which also says on which line a record is malformed."""
        rows = []
        width = len(body.schema)
        line = 0
        try:
            for line, cells in self.dialect.records(text):
                too_few = self.separator in ALIGNED and any(cells) and len(cells) < width
                if too_few or any(cell.strip() for cell in cells[width:]):
                    raise ValueError(
                        f"line {lines_before + line} has {len(cells)} cells, but the table has "
                        f"{width} columns; correct it, or name the separator, as in "
                        f"{option('separator', ';')}"
                    )
                rows.append(cells[:width])
        except csv.Error as error:
            where = f"line {lines_before + line + 1}"
            raise ValueError(f"{where} is malformed, most likely in its quotes: {error}") from None
        columns = [pl.Series(c[0], c[1:], pl.String) for c in zip_longest(body.schema, *rows)]
        short = pl.Series([max(len(row), 1) < body.needed for row in rows], dtype=pl.Boolean)
        return Block(pl.DataFrame(columns), short)


def encoding_of(content: Content) -> str:
    """Judged by the first lines that are not ASCII."""
    with open_bytes(content) as file:
        block = file.read(_HEAD_SIZE)
        sample = block[: 2**14]
        if block.count(0) <= len(block) // 20:  # in UTF-16 and UTF-32, lines cannot be cut out
            while block and block.isascii():
                block = file.read(_HEAD_SIZE)
            lines = (block + file.readline(_HEAD_SIZE)).splitlines(keepends=True)
            sample = b"".join(line for line in lines if not line.isascii())
    # Cells are not prose: no reading is thrown out for looking odd, least of all valid UTF-8.
    matches = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=math.inf)
    if (best := matches.best()) is None:
        raise UnicodeError("it is not text in a usual encoding")
    tied = [m for m in matches if not best < m or (m.encoding == "utf_8" and 0 not in sample)]
    names = {name for match in tied for name in match.could_be_from_charset}
    return next((name for name in _ENCODINGS if name in names), "utf_8")


def _bytes(content: Content) -> bytes:
    return content.read_bytes() if isinstance(content, Path) else content


def _lost_points(frame: pl.DataFrame, source: Content, skip: int) -> bool:
    """Whether the file has points that are in none of the frame's text."""
    data = _bytes(source)
    start = sum(map(len, islice(io.BytesIO(data), skip)))
    points = data.count(b".", start) if data.find(b".", start) >= 0 else 0
    texts = (column for column in frame if column.dtype == pl.String)
    return points > 0 and points > sum(t.str.count_matches(".", literal=True).sum() for t in texts)
