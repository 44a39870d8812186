"""Deciding a column's type from its cells of text, and reading them: for files and frames alike."""

import re
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache, partial
from itertools import compress, islice, repeat, takewhile
from operator import is_not
from typing import NamedTuple, SupportsInt

import numpy as np

from neurolet.io.spellings import WORD, as_boolean, as_date, as_moment, as_number, without_units
from neurolet.io.zones import LOCAL, instants

NUMBER, BOOLEAN, DATE, CATEGORY = KINDS = ("number", "boolean", "date", "category")
EMPTY = "empty"  # a column that has shown no value yet
DECIMALS = (".", ",")
DATE_ORDERS = ("dmy", "mdy", "ymd")

# These mean a missing value in any column; the others only where it is not a category.
MISSING_WORDS = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "?", "\\N")
_MISSING_VALUES = frozenset(
    [word.lower() for word in MISSING_WORDS]
    + ["none", "nil", "nat", "-nan", "n.a.", "missing", ".", "..", "-", "--", "–", "—"]
    + ["#div/0!", "#value!", "#num!", "#ref!", "#null!", "#name?"]
)
# For each kind: its reader, the styles that this takes, and the cells for which style matters.
_READERS: dict[str, tuple[Callable[[str, str], float | None], tuple[str, ...], re.Pattern[str]]] = {
    BOOLEAN: (as_boolean, ("",), re.compile("(?!)")),
    NUMBER: (as_number, DECIMALS, re.compile("[.,]")),
    DATE: (as_date, (*DATE_ORDERS, "hms"), re.compile(r"(?m)^\D*\d\d?[-/.] ?\d")),
}
_WORDS = {"true": BOOLEAN, "false": BOOLEAN, "inf": NUMBER, "infinity": NUMBER}
_is_read = partial(is_not, None)
_DIGIT = re.compile(r"\d")
_PADDED_CODE = re.compile(r"0\d+")
_CODE = re.compile(r"(?![OI]\d)[A-Z]{1,3}-?\d[\d.]*[A-Z]?|\d[\d.]*[A-HJLNP-Z]")  # V57 or 85123A
_SEASON = re.compile(r"\d\d(\d\d)[-/](\d\d)")
_ZONED = re.compile(r"(?im)(?:z|utc|gmt|[:t].*[-+][\d:]+)$")


class Spelling(NamedTuple):
    """What settles a cell that could be read in two ways; "" where nothing is known."""

    decimal: str = ""
    date_order: str = ""
    missing: tuple[str, ...] = ()  # words for a missing value, besides the usual ones
    unit: str = ""  # or currency
    zone: str = ""  # whose clock a date column counts seconds on

    def otherwise(self, other: "Spelling") -> "Spelling":
        if not any(other) or other == self:
            return self
        both = Spelling._make(mine or theirs for mine, theirs in zip(self, other, strict=True))
        return both._replace(missing=tuple(dict.fromkeys(self.missing + other.missing)))


Reading = tuple[np.ndarray, Spelling]


class AmbiguousError(ValueError):
    """A column reads in two ways, and none of its cells says which is meant."""


def is_missing(text: str, missing: Collection[str] = ()) -> bool:
    """Whether a stripped cell is a missing value among numbers, booleans or dates."""
    return text.lower() in _MISSING_VALUES or text in missing


def missing_among(levels: Collection[str], missing: Collection[str] = ()) -> list[str]:
    """The levels that mean a missing value. Beside EU and US, NA is a place."""
    is_place = "NA" in levels and any(re.fullmatch("(?!NA)[A-Z]{2}", level) for level in levels)
    usual = (word for word in MISSING_WORDS if word != "NA" or not is_place)
    return [word for word in dict.fromkeys([*usual, *missing]) if word in levels]


@lru_cache(4096)
def is_value(text: str) -> bool:
    """Whether a stripped cell is a number, a date or a boolean, in any spelling."""
    return any(_reads_as(kind, text) for kind in (NUMBER, BOOLEAN, DATE))


def kind_of(counts: Mapping[str, int], missing: Collection[str] = (), name: str = "") -> str:
    """The kind of a column, from how often each of its cells occurs.

    Numbers with a few stray words are still numbers, so that reading them reports the word. With
    more words they are categories, and a column that has a `name` then draws a warning.
    """
    present = (text for text in counts if not is_missing(text.strip(), missing))
    texts = list(islice(present, 0, None, len(counts) // 500 + 1))
    if not texts:
        return EMPTY
    cells = [text.strip() for text in texts]
    if all((s := _SEASON.fullmatch(c)) and int(s[2]) == (int(s[1]) + 1) % 100 for c in cells):
        return CATEGORY  # 2010-11 and 2011-12 are not months
    cells, units = without_units(cells)
    repeats = [counts[t] for t in texts]
    if all(_reads_as(BOOLEAN, cell) for cell in cells):
        return BOOLEAN
    for kind in (NUMBER, DATE):
        fits = [_reads_as(kind, cell) for cell in cells]
        fitting = list(compress(repeats, fits))
        if len(fitting) <= 2 and len(cells) > 2 * len(fitting):
            continue  # bands such as 0%, 1-10% and 11-20%: levels keep all that two numbers say
        mostly = 2 * sum(fitting) > sum(repeats)
        if kind == NUMBER and mostly and not units and _are_codes(counts, missing):
            return CATEGORY
        if _rest_are_strays(fitting, repeats):
            return kind
        if name and mostly:
            word = cells[fits.index(False)][:60]
            message = f"column {name!r} mixes {kind}s with text such as {word!r}"
            warnings.warn(f"{message}, so it is taken as categories", stacklevel=1)
    return CATEGORY


def _reads_as(kind: str, cell: str) -> bool:
    if len(cell) > 80 or not _DIGIT.search(cell):
        return _WORDS.get(cell.lstrip("+-").lower()) == kind
    if kind == BOOLEAN or WORD.match(cell):
        return False
    read, styles, two_ways = _READERS[kind]
    return any(read(cell, s) is not None for s in styles[: None if two_ways.search(cell) else 1])


def _rest_are_strays(fitting: list[int], cells: list[int]) -> bool:
    """Tells a typo or a "refused" among amounts from levels such as 1, 2 and 3+."""
    strays = sum(cells) - sum(fitting)
    if len(fitting) > 20:
        return len(cells) - len(fitting) <= 3 or strays <= sum(cells) / 10
    return strays <= sum(cells) / 50 or (strays == 1 and sum(cells) > 2)


def _are_codes(counts: Mapping[str, int], missing: Collection[str]) -> bool:
    """Digits with leading zeros, as in postcodes, or beside codes such as V57, as in diagnoses."""
    cells = [text.strip() for text in counts]
    codes = list(filter(_CODE.fullmatch, cells))
    prefixed = sum(code[0].isalpha() for code in codes)
    if prefixed > min(2, len(cells) / 50) or len({c[-1] for c in codes if c[0].isdigit()}) > 1:
        return True
    padded = any(map(_PADDED_CODE.fullmatch, cells))
    return padded and all(cell.isalnum() or is_missing(cell, missing) for cell in cells)


def read_cells(
    name: str, kind: str, texts: Sequence[str], hint: Spelling, row_of: Callable[[int], SupportsInt]
) -> Reading:
    """Read distinct `texts` as float64 (NaN if missing), in the one spelling that suits them all.

    Also returns that spelling, if it mattered. Dates are UTC seconds, unless its zone is LOCAL.
    `row_of(i)` is the first row that holds `texts[i]`.
    """
    places = [i for i, text in enumerate(texts) if not is_missing(text.strip(), hint.missing)]
    cells = [texts[i].strip() for i in places]
    read, styles, two_ways = _READERS[kind]
    cells, units = without_units(cells, hint.unit) if kind == NUMBER else (cells, set())
    advice = f"{option('categorical', name)} if the column holds categories"
    if len(units) > 1:
        problem = f"column {name!r} has amounts in several units ({', '.join(sorted(units)[:6])})"
        raise ValueError(f"{problem}; convert them to one, or read the file with {advice}")
    if kind == NUMBER and None not in map(as_boolean, cells):
        read = as_boolean
    matters = bool(two_ways.search(joined := "\n".join(cells)))
    styles = styles if matters else styles[:1]
    readings = {s: [*takewhile(_is_read, map(read, cells, repeat(s)))] for s in styles}
    suited = {style: values for style, values in readings.items() if len(values) == len(cells)}
    if not suited:
        unread = ([places[i] for i, c in enumerate(cells) if read(c, s) is None] for s in styles)
        row, text = min((int(row_of(i)), texts[i]) for i in min(unread, key=len)[:20])
        text = text.strip()[:60]
        is_top = row == 0 and len(cells) > 1 and not _DIGIT.match(text)
        advice += f", or {option('header_rows', 2)} if that row holds units" * is_top
        raise ValueError(
            f"column {name!r} holds {kind}s, but row {row} (counting from 0) has {text!r}; correct "
            f"it, or read the file with {option('missing', text)} if it is missing, or {advice}"
        )
    style = _choose(name, kind, cells, suited, hint)
    values = np.full(len(texts), np.nan)
    values[places] = suited[style]
    zone = LOCAL if kind == DATE else ""
    if zone and hint.zone != LOCAL and _ZONED.search(joined):
        offsets = np.array([as_moment(cell, style)[1] for cell in cells])
        values[places], zone = instants(values[places], offsets, hint.zone)
    marks = ("", "") if not matters else (style, "") if kind == NUMBER else ("", style)
    return values, Spelling(*marks, hint.missing, "".join(units), zone)


def _choose(name: str, kind: str, cells: list[str], readings: dict, hint: Spelling) -> str:
    """One of the styles in which every cell can be read."""
    hinted = hint.decimal if kind == NUMBER else hint.date_order
    if hinted in readings:
        return hinted
    if len(readings) > 1:
        readings.pop("hms", None)
    if len(readings) > 1 and not any("-" in cell[:3] for cell in cells):
        readings.pop("ymd", None)  # a short year comes first only with dashes
    columns = zip(cells, *readings.values(), strict=True) if len(readings) > 1 else ()
    differing = [cell for cell, *values in columns if len({*values}) > 1]
    # 1.234 has a decimal point, unless it stands beside 987 or the file gives cause for doubt.
    doubtful = hinted or any("," in cell or (len(cell) == 3 and cell.isdigit()) for cell in cells)
    if not differing or (kind == NUMBER and not doubtful):
        return next(iter(readings))
    doubt = f"the order of day and month in {differing[0]!r} is ambiguous"
    if kind == NUMBER:
        doubt = f"the mark in {differing[0]!r} may be a decimal mark or separate thousands"
    choices = (option("decimal" if kind == NUMBER else "date_order", style) for style in readings)
    raise AmbiguousError(f"column {name!r}: {doubt}; read the file with {' or '.join(choices)}")


def option(name: str, value: str | int) -> str:
    """An option of `read_table`, as it is written in Python and on the command line."""
    argument = "" if value is True else f" {value!r}"
    return f"{name}={value!r} (--{name.replace('_', '-')}{argument})"
