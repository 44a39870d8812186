"""Deciding a column's type from its cells of text, and reading them: for files and frames alike."""

import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from neurolet.tables.spellings import as_boolean, as_date, as_number

NUMBER, BOOLEAN, DATE, CATEGORY = KINDS = ("number", "boolean", "date", "category")
EMPTY = "empty"  # a column that has shown nothing but gaps

# These are gaps in any column; the others only among numbers, booleans and dates.
GAP_WORDS = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "?", "\\N")
_GAPS_AMONG_NUMBERS = frozenset(
    [word.lower() for word in GAP_WORDS]
    + ["none", "nil", "nat", "-nan", "n.a.", "missing", ".", "..", "-", "--", "–", "—"]
    + ["#div/0!", "#value!", "#num!", "#ref!", "#null!", "#name?"]
)
_READERS: dict[str, tuple[Callable[[str, str], float | None], tuple[str, ...]]] = {
    BOOLEAN: (as_boolean, ("",)),
    NUMBER: (as_number, (".", ",")),
    DATE: (as_date, ("dmy", "mdy", "ymd", "hms")),
}
_PADDED_CODE = re.compile(r"0\d+")


class Spelling(NamedTuple):
    """What settles a cell that could be read in two ways; "" where nothing is known."""

    decimal: str = ""
    date_order: str = ""
    missing: tuple[str, ...] = ()  # words that mean a gap, besides the usual ones

    def otherwise(self, other: "Spelling") -> "Spelling":
        return Spelling(
            self.decimal or other.decimal,
            self.date_order or other.date_order,
            tuple(dict.fromkeys(self.missing + other.missing)),
        )


class AmbiguousError(ValueError):
    """A column reads in two ways, and none of its cells says which is meant."""


def is_gap(text: str, missing: Collection[str] = ()) -> bool:
    """Whether a stripped cell is a gap among numbers, booleans or dates."""
    return text.lower() in _GAPS_AMONG_NUMBERS or text in missing


def gaps_among(levels: Collection[str], missing: Collection[str] = ()) -> list[str]:
    """The levels of a category that mean a gap. Beside EU and US, NA is a place."""
    gaps = [word for word in (*GAP_WORDS, *missing) if word in levels]
    if "NA" in gaps and "NA" not in missing:
        codes = (level for level in levels if level != "NA" and level.isalpha())
        if any(len(code) == 2 and code.isupper() for code in codes):
            gaps.remove("NA")
    return list(dict.fromkeys(gaps))


def kind_of(counts: Mapping[str, int], missing: Collection[str] = ()) -> str:
    """The kind of a column, from how often each of its cells occurs.

    Numbers with a few stray words are still numbers, so that reading them reports the word.
    """
    step = len(counts) // 2000 + 1
    spread = ((text.strip(), n) for text, n in islice(counts.items(), 0, None, step))
    cells = [(text, n) for text, n in spread if not is_gap(text, missing)]
    if not cells:
        return EMPTY if step == 1 else CATEGORY
    for kind, (read, styles) in _READERS.items():
        candidates = cells if kind == BOOLEAN else [c for c in cells if re.search(r"\d", c[0])]
        fitting = [n for text, n in candidates if any(read(text, s) is not None for s in styles)]
        if kind == BOOLEAN and len(fitting) == len(cells):
            return kind
        if kind != BOOLEAN and _rest_are_strays(fitting, [n for _, n in cells]):
            return CATEGORY if kind == NUMBER and _are_codes(counts, missing) else kind
    return CATEGORY


def _rest_are_strays(fitting: list[int], cells: list[int]) -> bool:
    """Tells a typo or a "refused" among amounts from levels such as 1, 2 and 3+."""
    rows, words = sum(cells), len(cells) - len(fitting)
    strays = rows - sum(fitting)
    many_values = len(fitting) > 20 and words <= 3
    return strays <= rows / 50 or (strays == 1 and rows > 2) or (many_values and strays < rows / 2)


def _are_codes(counts: Mapping[str, int], missing: Collection[str]) -> bool:
    """Whole numbers written with leading zeros, as postcodes are."""
    if not any(_PADDED_CODE.fullmatch(text.strip()) for text in counts):
        return False
    cells = (text.strip() for text in counts)
    return all(text.isalnum() or is_gap(text, missing) for text in cells)


def read_cells(
    name: str, kind: str, texts: Sequence[str], hint: Spelling, row_of: Callable[[int], int]
) -> tuple[np.ndarray, Spelling]:
    """Read distinct `texts` as float64 (NaN for a gap), in the one spelling that suits them all.

    Also returns that spelling, if it mattered. `row_of(i)` is the first row that holds `texts[i]`.
    """
    cells = [text.strip() for text in texts]
    read, styles = _READERS[kind]
    gaps = [is_gap(cell, hint.missing) for cell in cells]
    readings = {
        style: [math.nan if gap else read(c, style) for c, gap in zip(cells, gaps, strict=True)]
        for style in styles
    }
    if kind == BOOLEAN:  # a model that learned true and false also takes 1 and 0
        bits = {"0": 0.0, "1": 1.0}
        readings[""] = [bits.get(c, value) for c, value in zip(cells, readings[""], strict=True)]
    suited = [style for style in styles if None not in readings[style]]
    if not suited:
        closest = min(readings.values(), key=lambda values: values.count(None))
        row, i = min((row_of(i), i) for i in _first_unread(closest))
        raise ValueError(_unreadable(name, kind, cells[i], row))
    if all(reading == readings[suited[0]] for reading in readings.values()):
        return np.array(readings[suited[0]], np.float64), Spelling(missing=hint.missing)
    style = _choose(name, kind, cells, {style: readings[style] for style in suited}, hint)
    found = Spelling(decimal=style) if kind == NUMBER else Spelling(date_order=style)
    return np.array(readings[style], np.float64), found._replace(missing=hint.missing)


def _first_unread(values: list[float | None]) -> list[int]:
    return list(islice((i for i, value in enumerate(values) if value is None), 20))


def _choose(
    name: str, kind: str, cells: list[str], readings: dict[str, list], hint: Spelling
) -> str:
    """One of the styles in which every cell can be read."""
    hinted = hint.decimal if kind == NUMBER else hint.date_order
    if hinted in readings:
        return hinted
    if len(readings) > 1:
        readings.pop("hms", None)
    if len(readings) > 1 and not any("-" in cell[:3] for cell in cells):
        readings.pop("ymd", None)  # a short year comes first only with dashes
    first, *others = readings.values()
    differing = [
        cell
        for other in others
        for cell, one, another in zip(cells, first, other, strict=True)
        if one is not another and one != another
    ]
    points_only = kind == NUMBER and not hinted and not any("," in cell for cell in cells)
    if not differing or points_only:
        return next(iter(readings))
    if kind == NUMBER:
        raise AmbiguousError(
            f"column {name!r}: the mark in {differing[0]!r} may be a decimal mark or separate "
            f"thousands; read the file with {option('decimal', '.')} or {option('decimal', ',')}"
        )
    raise AmbiguousError(
        f"column {name!r}: the order of day and month in {differing[0]!r} is ambiguous; read the "
        f"file with {' or '.join(option('date_order', style) for style in readings)}"
    )


def _unreadable(name: str, kind: str, text: str, row: int) -> str:
    return (
        f"column {name!r} holds {kind}s, but row {row} (counting from 0) has {text[:60]!r}; "
        f"correct it, or read the file with {option('missing', text[:60])} if it is a gap, or "
        f"{option('categorical', name)} if the column holds categories"
    )


def option(name: str, value: str) -> str:
    """An option of `read_table`, as it is written in Python and on the command line."""
    return f"{name}={value!r} (--{name.replace('_', '-')} {value!r})"
