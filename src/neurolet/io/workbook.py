"""A sheet of an Excel or OpenDocument workbook, as text."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial

import polars as pl

from neurolet.extras import require
from neurolet.io.kinds import option
from neurolet.io.textfile import HEAD_ROWS, Body


class Sheet:
    """The sheet with that name or number, or else the first with a table. Read like `TextFile`."""

    separator = None

    def __init__(self, content: bytes, sheet: str | int | None) -> None:
        fastexcel = require("fastexcel", "excel")
        try:
            book = fastexcel.read_excel(content)
            load = cache(partial(book.load_sheet, header_row=None))
            names = book.sheet_names if sheet is None else [_named(sheet, book.sheet_names)]
            sheets = (load(name, dtypes="string") for name in names)
            name = next(
                (s.name for s in sheets if min(s.height, s.width) > 1), names[0]
            )  # no cover
            text, numbers = (load(name, dtypes=dtype).to_polars() for dtype in ("string", "float"))
        except fastexcel.FastExcelError as error:
            raise ValueError(f"it is not a readable workbook: {error}".splitlines()[0]) from None
        self._cells = pl.DataFrame(list(map(_exact, text, numbers)))
        self.head = [[(c or "").strip() for c in row] for row in self._cells.head(HEAD_ROWS).rows()]

    def blocks(self, body: Body, size: int | None) -> Iterator[pl.DataFrame]:
        columns = dict(zip(body.schema, self._cells.slice(body.start), strict=False))
        for name, dtype in body.schema.items():
            with suppress(pl.exceptions.InvalidOperationError):
                columns[name] = columns[name].cast(dtype)
        yield pl.DataFrame(columns)


def _named(sheet: str | int, names: list[str]) -> str:
    if found := ({str(i): n for i, n in enumerate(names)} | {n: n for n in names}).get(str(sheet)):
        return found
    raise ValueError(f"{option('sheet', str(sheet))} is none of its sheets, which are {names}")


def _exact(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """fastexcel rounds numbers to nine decimals in text, and puts a time of day in 1899."""
    rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(rounded, text).str.strip_prefix("1899-12-31 ")
