"""A sheet of an Excel or OpenDocument workbook as a frame of text."""

from pathlib import Path

import polars as pl

from neurolet.extras import require
from neurolet.tables.kinds import option


def sheet_cells(content: Path | bytes, sheet: str | int | None) -> pl.DataFrame:
    """The cells of `sheet` (a name, or a number from 0), or of the first sheet that has any."""
    fastexcel = require("fastexcel", "excel")
    try:
        book = fastexcel.read_excel(content.read_bytes() if isinstance(content, Path) else content)
        for name in book.sheet_names if sheet is None else [_named(sheet, book.sheet_names)]:
            text = book.load_sheet(name, header_row=None, dtypes="string").to_polars()
            if not text.is_empty():
                numbers = book.load_sheet(name, header_row=None, dtypes="float").to_polars()
                return pl.DataFrame(map(_exact, text, numbers))
    except fastexcel.FastExcelError as error:
        raise ValueError(f"it is not a readable workbook: {str(error).splitlines()[0]}") from None
    return pl.DataFrame()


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
