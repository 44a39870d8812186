"""Where a table starts among the first rows of a file or sheet, and what its columns are called."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from neurolet.io.kinds import is_gap, is_value
from neurolet.io.spellings import tidy

Row = list[str]
_PREAMBLE_ROWS = 50  # the most that may stand above a table
_COLUMNS_SEEN = 60  # of a wide table, the first and last so many are evidence enough
_BRACKETED = re.compile(r"[(\[].*[)\]]")
_UNIT = re.compile(
    r"[(\[].*|.*[/%°²³µ$€£^].*|[kMGmcdnh]?(?:[gmsVAWJNKlL]|Pa|Hz|Wh|bar|mol)[23]?|USD|EUR|GBP|pp[mb]"
    r"|(?i:deg.*|rad|rpm|psi|mmhg|[kmb]p[hm]|(?:year|yr|month|day|hour|h|min|sec|lb|unit|piece)s?"
    r"|int|integer|float|double|real|numeric|number|string|text|bool|boolean)"
)


class Heading(NamedTuple):
    header: Row | None
    start: int  # the first row of data


def name_key(name: str) -> str:
    """What two spellings of a column's name have in common."""
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", name)).casefold()


def heading_of(rows: list[Row], header: bool | None, known: Sequence[str] = ()) -> Heading:
    """`header` says whether there is one, if the user did; `known` are a model's column names."""
    table = _Head(rows)
    first = table.first_row()
    if header is False:
        return Heading(None, first)
    found = _row_naming(rows, known)
    if found is None:
        found = table.header_row()
    if found is None and (header or table.names_columns(first, bool(known))):
        found = table.below_title(first)
    if found is None:
        return Heading(None, first)
    start = found + 1
    while start < len(rows) and table.holds_units(start):
        start += 1
    return Heading(_without_comment_mark(rows[found], table.width), start)


def column_names(header: Row) -> list[str]:
    """A name for each cell of a header, no two alike."""
    names: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for position, cell in enumerate(header):
        name = base = " ".join(tidy(cell).splitlines()) or f"Unnamed: {position}"
        while name in names:
            repeats[base] += 1
            name = f"{base}.{repeats[base]}"
        names[name] = None
    return list(names)


class _Head:
    """The first rows, and which of their columns hold values (numbers, dates, booleans)."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        self.filled = [len(row) - row.count("") for row in rows[: 2 * _PREAMBLE_ROWS]]
        body = [row for row in rows[: 2 * _PREAMBLE_ROWS] if any(row)]
        self.width = Counter(map(len, reversed(body))).most_common(1)[0][0]
        self.full = max(self.filled)
        self.body = body[len(body) // 2 :][-15:]
        edges = {*range(_COLUMNS_SEEN), *range(self.width - _COLUMNS_SEEN, self.width)}
        seen = sorted(j for j in edges if 0 <= j < self.width)
        self.valued = [j for j in seen if _mostly_values(_column(self.body, j))]

    def first_row(self) -> int:
        """The first row that is not empty, a comment or a title."""
        rows = range(min(len(self.rows), _PREAMBLE_ROWS))
        fallback = next(i for i, row in enumerate(self.rows) if any(row))
        return next((i for i in rows if not self._is_title(i)), fallback)

    def header_row(self) -> int | None:
        """The fullest row that has words where later rows have values, with no data above it."""
        best = None
        most = 0
        for i, row in enumerate(self.rows[:_PREAMBLE_ROWS]):
            if self._is_wordy(i):
                names = len(set(row) - {"", "#"})
                apart = i > 0 and (not self.filled[i - 1] or self.rows[i - 1][0].startswith("#"))
                units = all(_BRACKETED.fullmatch(cell) for cell in row if cell)
                tied = best is not None and names == most
                wins = names > most or (tied and (apart or self._is_title_of(best or 0, i)))
                if wins and not units:
                    best = i
                    most = names
            elif self._is_data(i):
                break
        return best

    def names_columns(self, i: int, expect_data: bool) -> bool:
        """Whether a row is a header although it has no words above values."""
        row, below = self.rows[i], [row for row in self.rows[i + 1 :] if any(row)]
        values = self._split(i)[0]
        if values:
            return _count_up(values) and bool(below) and not _count_up(self._split(i + 1)[0])
        if not below:
            return not expect_data
        named = [(j, cell) for j, cell in enumerate(row[:_COLUMNS_SEEN]) if cell]
        recurring = sum(cell in _column(below, j) for j, cell in named)
        gaps = [j for j in self.valued if j < len(row) and is_gap(row[j]) and (j or row[j])]
        return 4 * recurring < len(named) and not gaps  # but an index may have no name

    def below_title(self, i: int) -> int:
        """The header of a table of text: row `i`, unless that is a title as wide as the table."""
        later = next((k for k in range(i + 1, len(self.filled)) if self.filled[k]), i)
        is_full = later > i and self.filled[later] >= self.width
        return later if is_full and self._is_title_of(i, later) else i

    def _is_title_of(self, upper: int, lower: int) -> bool:
        """Of two equally full rows of words: are they a title and a header?

        Or else they are a header and data, units, or descriptions, which are wordier than names.
        """
        title, names = ([cell for cell in self.rows[i] if cell] for i in (upper, lower))
        if self._signs_of_header(lower) + (lower > upper + 1) < 2:
            return False
        if 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in names) > len(self.valued or names):
            return False
        surplus = len(" ".join(title).split()) - len(" ".join(names).split())
        dated = any(is_value(word) for cell in title for word in cell.split())
        names_text = len(self.valued) < min(self.width, len(names), _COLUMNS_SEEN)
        return surplus > 0 or (dated and not _count_up(title)) or (surplus == 0 and names_text)

    def _signs_of_header(self, i: int) -> int:
        """In how many columns a row stands out: above values, or above words that all repeat."""
        below = [row for row in self.rows[i + 1 :] if any(row)]
        signs = len(self._split(i)[1])
        for j, cell in enumerate(self.rows[i][:_COLUMNS_SEEN]):
            if j not in self.valued:
                if cell in (counts := Counter(_column(below, j))):
                    return 0
                signs += min(counts.values(), default=0) > 2
        return signs

    def holds_units(self, i: int) -> bool:
        if set("".join(self.rows[i])) == {"-"}:  # no units, or a rule under the header
            return True
        values, words = self._split(i)
        alone = len(self.valued) > 2 and len(words) == 1 == sum(not is_gap(c) for c in self.rows[i])
        return not values and (len(words) > 1 or alone or any(map(_BRACKETED.fullmatch, words)))

    def _split(self, i: int) -> tuple[Row, Row]:
        """A row's values and its words, in the columns that hold values."""
        row = self.rows[i]
        cells = [row[j] for j in self.valued if j < len(row) and not is_gap(row[j])]
        return [c for c in cells if is_value(c)], [c for c in cells if not is_value(c)]

    def _is_wordy(self, i: int) -> bool:
        row = self.rows[i]
        is_sparse = 2 * self.filled[i] <= self.full
        if is_sparse and (len(row) < self.width or self._is_title(i)):
            return False
        if row[0].startswith("#") and len(_without_comment_mark(row, self.width)) != self.width:
            return False
        if len(row) > self.width + 1 and any(row[self.width :]) and self._precedes_break(i):
            return False
        values, words = self._split(i)
        return bool(words) and (len(words) >= len(values) or _count_up(values, anywhere=True))

    def _is_data(self, i: int) -> bool:
        is_full = 2 * self.filled[i] > self.full and not self._is_title(i)
        return is_full and (self.filled[i] > 2 or not self._precedes_break(i))

    def _is_title(self, i: int) -> bool:
        row = self.rows[i]
        if not self.filled[i] or (row[0].startswith("#") and not self._split(i)[0]):
            return True
        if len(row) != self.width and row[0].startswith("#"):
            return True
        if self._is_dated_title(i):
            return True
        lone = self.filled[i] == 1 and self.full > 2 and bool(row[0])
        short = len(row) < self.width and 2 * self.filled[i] <= self.full
        return (lone or short) and not is_value(row[0]) and not is_gap(row[0])

    def _is_dated_title(self, i: int) -> bool:
        """Such as "Report, 2024" and then an empty row, above a column that has no values."""
        row = self.rows[i]
        if self.filled[i] != 2 or is_value(row[0]) or 1 in self.valued or not is_value(row[1]):
            return False
        return next((n for n in self.filled[i : i + 5] if n != 2), None) == 0

    def _precedes_break(self, i: int) -> bool:
        """Whether an empty row comes soon, as it does after lines such as "Exported: 1 May"."""
        breaks = [k for k in range(i, min(i + 15, len(self.filled) - 1)) if not self.filled[k]]
        return any(self._split(k + 1)[1] for k in breaks)


def _column(rows: list[Row], j: int) -> Row:
    return [row[j] for row in rows if j < len(row)]


def _mostly_values(cells: Row) -> bool:
    present = [cell for cell in cells if not is_gap(cell)]
    return bool(present) and 2 * sum(map(is_value, present)) >= len(present)


def _count_up(cells: Row, anywhere: bool = False) -> bool:
    """Whether numbers look like the names of columns: 0, 1, 2... or years."""
    if not all(cell.isdecimal() and len(cell) < 10 for cell in cells):
        return False
    numbers = [int(cell) for cell in cells[:_COLUMNS_SEEN]]
    steps = {b - a for a, b in zip(numbers, numbers[1:], strict=False)}
    if anywhere:
        return min(steps, default=1) > 0
    years = all(1900 <= number <= 2100 for number in numbers) and steps in ({1}, {5}, {10})
    return years or (len(numbers) > 2 and numbers[0] == 0 and steps == {1})


def _row_naming(rows: list[Row], known: Sequence[str]) -> int | None:
    """The first row that holds most of a model's column names."""
    keys = {name_key(name) for name in known if not name.isdigit()}
    for i, row in enumerate(rows[:_PREAMBLE_ROWS] if keys else []):
        if 2 * len(keys.intersection(map(name_key, row))) > len(keys):
            return i
    return None


def _without_comment_mark(row: Row, width: int) -> Row:
    """NumPy writes a header as "# a b c"."""
    if row[0] == "#" and len(row) == width + 1:
        return row[1:]
    return [row[0].removeprefix("# "), *row[1:]]
