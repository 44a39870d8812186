"""A sheet of an Excel or OpenDocument workbook, as text."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial

import polars as pl

from neurolet.extras import require
from neurolet.io.kinds import option
from neurolet.io.rows import Block
from neurolet.io.textfile import HEAD_ROWS, TAIL_ROWS, Body


class Sheet:
    """The sheet with that name or number, or else the first visible table. Read like `TextFile`."""

    separator = None
    lines_before = range(HEAD_ROWS + 1)

    def __init__(self, content: bytes, sheet: str | int | None) -> None:
        fastexcel = require("fastexcel", "excel")
        try:
            book = fastexcel.read_excel(content)
            load = cache(partial(book.load_sheet, header_row=None, skip_rows=0))
            names = book.sheet_names if sheet is None else [_named(sheet, book.sheet_names)]
            sheets = (load(name, dtypes="string") for name in names)
            shown = (s for s in sheets if s.visible == "visible")
            name = next((s.name for s in shown if min(s.height, s.width) > 1), None)  # not a cover
            name = name or max(names, key=lambda n: load(n, dtypes="string").visible == "visible")
            text, numbers = (load(name, dtypes=dtype).to_polars() for dtype in ("string", "float"))
            early = any(column.str.contains(r"^(1899|190\d|191[0-3])-").any() for column in text)
            spans = load(name, dtypes="duration").to_polars() if early else [None] * text.width
        except fastexcel.FastExcelError as error:
            raise ValueError(f"it is not a readable workbook: {error}".splitlines()[0]) from None
        self.found = {"format": "workbook", "sheet": name}
        self._cells = pl.DataFrame(list(map(_as_text, text, numbers, spans)))
        self.head = _stripped(self._cells.head(HEAD_ROWS))

    def blocks(self, body: Body, size: int | None) -> Iterator[Block]:
        cells = self._cells.slice(body.start)
        n_notes = body.n_notes(_stripped(cells.tail(TAIL_ROWS).reverse()))
        columns = dict(zip(body.schema, cells.head(cells.height - n_notes), strict=False))
        for name, dtype in body.schema.items():
            with suppress(pl.exceptions.InvalidOperationError):
                columns[name] = columns[name].cast(dtype)
        yield Block(pl.DataFrame(columns), None, body.start + 1, n_notes, spans_lines=False)


def _named(sheet: str | int, names: list[str]) -> str:
    if found := ({str(i): n for i, n in enumerate(names)} | {n: n for n in names}).get(str(sheet)):
        return found
    raise ValueError(f"{option('sheet', str(sheet))} is none of its sheets, which are {names}")


def _stripped(cells: pl.DataFrame) -> list[list[str]]:
    return [[(cell or "").strip() for cell in row] for row in cells.rows()]


def _as_text(text: pl.Series, numbers: pl.Series, spans: pl.Series | None) -> pl.Series:
    """fastexcel rounds numbers in text, and writes times as dates near the workbook's day 0."""
    rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    text = numbers.cast(pl.String).zip_with(rounded, text)
    days = pl.Series() if spans is None else spans.dt.total_milliseconds() / 86_400_000
    if spans is None or not days.count() or (days >= 3653).any():  # no duration lasts ten years
        return text
    seconds = spans.dt.total_seconds(fractional=True).cast(pl.String)
    times = text.str.slice(11) if days.is_between(0, 1, "left").all() else seconds
    return times.zip_with(days.is_not_null(), text)
