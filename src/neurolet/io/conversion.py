"""Giving a polars column of text its type.

`kinds` says what each cell means. On a long column polars does the same for the commonest
spellings, much faster, and `kinds` reads only a sample and the cells that are left.
"""

import math
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from itertools import product

import numpy as np
import polars as pl

from neurolet.io import kinds
from neurolet.io.cells import cells_of
from neurolet.io.kinds import BOOLEAN, DATE, NUMBER, Spelling, is_missing, is_value, read_cells
from neurolet.io.spellings import DAY
from neurolet.io.zones import LOCAL

_SAMPLE = 300
_DAY_FORMATS = {"": ("%Y-%m-%d", "%Y/%m/%d"), "dmy": ("%d/%m/%Y", "%d.%m.%Y"), "mdy": ("%m/%d/%Y",)}
_TIME_FORMATS = ("", " %H:%M", " %H:%M:%S", "T%H:%M:%S", " %H:%M:%S%.f", "T%H:%M:%S%.f")


def kind_of_text(text: pl.Series, missing: Collection[str], thorough: bool = False) -> str:
    counts = Counter(_spread(text.drop_nulls(), 2000))
    cells = [cell for cell in map(str.strip, counts) if not is_missing(cell, missing)]
    unclear = len(cells) < 20 and (not cells or any(map(is_value, cells)))
    if len(text) > 2000 and (unclear or thorough):
        counts = Counter(dict(text.drop_nulls().value_counts().iter_rows()))  # rare cells may tell
    return kinds.kind_of(counts, missing, text.name)


def as_values(text: pl.Series, kind: str, hint: Spelling, start: int) -> tuple[pl.Series, Spelling]:
    """The column as numbers, booleans or dates, and the spelling that it showed."""
    read = None
    if len(text) > _SAMPLE and kind != BOOLEAN:
        with suppress(ValueError):  # reading every cell settles the doubt, or names the row
            read = _read_quickly(text, kind, hint)
    values, spelling = read or cells_of(text.name, text).read(text.name, kind, hint, start)
    column = pl.Series(text.name, values, nan_to_null=True)
    if kind == NUMBER and (np.abs(values) > 2**53).any():  # long codes keep every digit
        exact = text.str.strip_chars().cast(pl.Int64, strict=False)
        column = exact if exact.null_count() == column.null_count() else column
    if kind == DATE:
        return _as_dates(column, spelling.zone), spelling
    return (column.cast(pl.Boolean) if kind == BOOLEAN else narrowed(column)), spelling


def as_levels(text: pl.Series, missing: Collection[str], levels: set[str] | None) -> pl.Series:
    """Tidy text, with null where it is missing. A model's `levels` are never missing."""
    distinct = text.unique().drop_nulls()
    words = [*kinds.MISSING_WORDS, *missing]
    if not (distinct.str.contains(r"^\s|\s$|[^\x00-\x7f]").any() or distinct.is_in(words).any()):
        return text
    tidied = distinct.str.strip_chars()
    if (tidied.str.len_bytes() != tidied.str.len_chars()).any():
        tidied = tidied.str.normalize("NFC").str.replace_all("\xa0", " ", literal=True)
    if levels is None:
        short = tidied.filter(tidied.is_in(words) | (tidied.str.len_bytes() == 2))
        levels = set(short) - set(kinds.missing_among(set(short), missing))
    absent = tidied.is_in([word for word in words if not word or word not in levels])
    tidied = tidied.set(absent, None) if absent.any() else tidied
    changed = tidied.ne_missing(distinct)
    return text.replace(distinct.filter(changed), tidied.filter(changed)) if changed.any() else text


def narrowed(numbers: pl.Series) -> pl.Series:
    """Whole numbers as integers, however they were written, and NaN as null."""
    if numbers.dtype != pl.Float64:
        return numbers
    numbers = numbers.fill_nan(None) if math.isnan(numbers.sum()) else numbers
    if any(x and x % 1 for x in numbers.head(4).to_list()) or not numbers.count():
        return numbers
    whole = (numbers == numbers.floor()) & (numbers.abs() <= 2**53)
    return numbers.cast(pl.Int64) if whole.all() else numbers


def _spread(text: pl.Series, size: int) -> list[str]:
    return text.gather_every(len(text) // size + 1).to_list()


def _read_quickly(text: pl.Series, kind: str, hint: Spelling) -> kinds.Reading | None:
    sample = list(dict.fromkeys(_spread(text.drop_nulls(), _SAMPLE)))
    expected, spelling = read_cells(text.name, kind, sample, hint, int)
    spelling = spelling.otherwise(hint) if kind == NUMBER else spelling
    if kind == NUMBER:
        padded = any(cell != cell.strip() for cell in sample)
        quick = _cast_numbers(text.str.strip_chars() if padded else text, spelling.decimal)
    elif date_format := _format_of(sample, expected, spelling.date_order):
        quick = _cast_dates(text, date_format)
    else:
        return None
    left = (quick.is_null() & text.is_not_null()).to_numpy()
    rest, index = cells_of(text.name, text.filter(left)).indexed()
    others, found = read_cells(text.name, kind, rest + sample, spelling, int)
    same_mark = found.decimal in ("", spelling.decimal or ".")
    if not same_mark or found.date_order not in ("", spelling.date_order):
        return None
    values = quick.to_numpy(writable=True)
    values[left] = others[index]
    return values, found


def _cast_numbers(text: pl.Series, decimal: str) -> pl.Series:
    """Null for the cells that are left to `kinds`."""
    if decimal not in ("", "."):
        pointed = text.str.contains(".", literal=True)
        text = text.set(pointed, None) if pointed.any() else text
        text = text.str.replace(",", ".", literal=True) if decimal == "," else text
    return text.cast(pl.Float64, strict=False)


def _cast_dates(text: pl.Series, date_format: str) -> pl.Series:
    moments = text.str.to_datetime(date_format, time_unit="us", strict=False, cache=False)
    seconds = pl.Series(moments.to_physical().to_numpy() / 1e6, nan_to_null=True)
    return seconds.set(seconds < -5e10, None)  # %Y takes "24" for the year 24


def _format_of(sample: list[str], expected: np.ndarray, order: str) -> str | None:
    """A format with which polars reads the sample as `kinds` does."""
    dated = ~np.isnan(expected)
    cells = pl.Series(sample, dtype=pl.String).filter(dated)
    for zone, day, time in product(("", "Z", "%#z"), _DAY_FORMATS.get(order, ()), _TIME_FORMATS):
        seconds = _cast_dates(cells, day + time + zone).to_numpy()
        if len(cells) and np.allclose(seconds, expected[dated], rtol=0, atol=2e-6):
            return day + time + zone
    return None


def _as_dates(seconds: pl.Series, zone: str) -> pl.Series:
    """Dates, times of day or both, whichever the values are."""
    moments = (seconds * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
    if zone != LOCAL:
        return moments.dt.convert_time_zone(zone)
    if (seconds.head(64) % DAY == 0).all() and (seconds % DAY == 0).all():
        return moments.cast(pl.Date)
    return moments.cast(pl.Time) if seconds.is_between(0, DAY, "left").all() else moments
