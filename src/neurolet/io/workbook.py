"""A sheet of an Excel or OpenDocument workbook as a frame of text."""

from functools import cache, partial
from pathlib import Path
from typing import Any

import polars as pl

from neurolet.extras import require
from neurolet.io.kinds import option


def sheet_cells(content: Path | bytes, sheet: str | int | None) -> pl.DataFrame:
    """The cells of `sheet` (a name, or a number from 0), or of the first sheet with a table."""
    fastexcel = require("fastexcel", "excel")
    try:
        book = fastexcel.read_excel(content.read_bytes() if isinstance(content, Path) else content)
        load = cache(partial(book.load_sheet, header_row=None))
        names = book.sheet_names if sheet is None else [_named(sheet, book.sheet_names)]
        tables = (name for name in names if _is_table(load(name, dtypes="string")))
        name = next(tables, names[0])
        text, numbers = (load(name, dtypes=dtype).to_polars() for dtype in ("string", "float"))
    except fastexcel.FastExcelError as error:
        raise ValueError(f"it is not a readable workbook: {str(error).splitlines()[0]}") from None
    return pl.DataFrame(list(map(_exact, text, numbers)))


def _is_table(sheet: Any) -> bool:
    """A cover sheet has one line, or one column, of remarks."""
    return sheet.height > 1 and sheet.width > 1


def _named(sheet: str | int, names: list[str]) -> str:
    if sheet in names:
        return str(sheet)
    if str(sheet).isdecimal() and int(sheet) < len(names):
        return names[int(sheet)]
    raise ValueError(f"{option('sheet', str(sheet))} is none of its sheets, which are {names}")


def _exact(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """fastexcel rounds numbers to nine decimals in text, and puts a time of day in 1899."""
    rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(rounded, text).str.strip_prefix("1899-12-31 ")
