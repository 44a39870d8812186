"""Where a table starts among the first rows of a file or sheet.

The rows well below the top show which columns hold values: numbers, dates or booleans. A row with
words in those columns is a row of labels. The one with the most names is the header; whatever
stands above it is a title, and rows of labels just below it hold units.
"""

import re
from collections import Counter
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

from neurolet.io.kinds import is_missing, is_value
from neurolet.io.names import Row, name_key

_TOP_ROWS = 50  # the most that may stand above a table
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


def find_heading(rows: list[Row], header: bool | None, known: list[str]) -> Heading:
    """`header` says whether there is one, if the user did; `known` are a model's column names."""
    top = _Top(rows)
    filled = [i for i, row in enumerate(rows) if any(row)]
    first = next((i for i in filled[:_TOP_ROWS] if not top.is_remark(i)), filled[0])
    keys = {name_key(name) for name in known if not name.isdigit()}
    naming = (
        i for i in filled[:_TOP_ROWS] if 2 * len(keys & {*map(name_key, rows[i])}) > len(keys)
    )
    if header is False:
        return Heading(None, first)
    if keys and (named := next(naming, None)) is not None:
        found = named
    elif labels := top.label_rows():
        found = reduce(top.better_header, labels)
    elif header or top.names_columns(first, bool(known)):
        second = next((i for i in filled if i > first), first)
        found = second if all(rows[second]) and top.is_title_of(first, second) else first
    else:
        return Heading(None, first)
    start = next((i for i in range(found + 1, len(rows)) if not top.holds_units(i)), len(rows))
    return Heading(top.uncommented(found), start)


class _Top:
    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        body = [row for row in rows[: 2 * _TOP_ROWS] if any(row)]
        self.width = Counter(map(len, reversed(body))).most_common(1)[0][0]
        self.most_filled = max(map(_n_filled, body))
        body = body[len(body) // 2 :][-15:]
        seen = (j for j in range(self.width) if not _COLUMNS_SEEN <= j < self.width - _COLUMNS_SEEN)
        self.valued = [j for j in seen if _mostly_values([row[j] for row in body if j < len(row)])]

    def split(self, i: int) -> tuple[Row, Row]:
        """A row's values and its words, in the columns that hold values."""
        row = self.rows[i]
        cells = [row[j] for j in self.valued if j < len(row) and not is_missing(row[j])]
        return [c for c in cells if is_value(c)], [c for c in cells if not is_value(c)]

    def below(self, i: int, j: int) -> Counter[str]:
        return Counter(row[j] for row in self.rows[i + 1 :] if j < len(row) and any(row))

    def uncommented(self, i: int) -> Row:
        """NumPy writes a header as "# a b c"."""
        first, *others = self.rows[i]
        alone = first == "#" and len(others) == self.width
        return others if alone else [first.removeprefix("# "), *others]

    def is_remark(self, i: int) -> bool:
        """An empty row, a comment, or a title that fills few of the columns."""
        row = self.rows[i]
        n = _n_filled(row)
        if not n or (row[0].startswith("#") and (len(row) != self.width or not self.split(i)[0])):
            return True
        if n == 2 and 1 not in self.valued and is_value(row[1]) and not is_value(row[0]):
            following = (m for m in map(_n_filled, self.rows[i : i + 5]) if m != 2)
            if next(following, None) == 0:  # "Report, 2024", and then an empty row
                return True
        few = 2 * n <= self.most_filled and (len(row) < self.width or 1 == n < self.most_filled - 1)
        return few and not is_value(row[0]) and not is_missing(row[0])

    def label_rows(self) -> list[int]:
        """The rows above the first row of data that have words where it has values."""
        found = []
        for i, row in enumerate(self.rows[:_TOP_ROWS]):
            n = _n_filled(row)
            sparse = 2 * n <= self.most_filled
            if not n or (sparse and (len(row) < self.width or self.is_remark(i))):
                continue
            misfit = any(row[self.width :]) and len(row) > self.width + 1
            comment = row[0].startswith("#") and len(self.uncommented(i)) != self.width
            if comment or (misfit and self._precedes_break(i)):
                continue
            values, words = self.split(i)
            if words and (len(words) >= len(values) or min(_steps(values), default=0) > 0):
                found.append(i)
            elif not (sparse or self.is_remark(i) or (n <= 2 and self._precedes_break(i))):
                break
        return found

    def better_header(self, upper: int, lower: int) -> int:
        more = len({*self.rows[lower]} - {"", "#"}) - len({*self.rows[upper]} - {"", "#"})
        apart = not any(self.rows[lower - 1]) or self.rows[lower - 1][0].startswith("#")
        wins = more > 0 or (more == 0 and (apart or self.is_title_of(upper, lower)))
        units = all(_BRACKETED.fullmatch(cell) for cell in self.rows[lower] if cell)
        return lower if wins and not units else upper

    def is_title_of(self, upper: int, lower: int) -> bool:
        """Of two equally full rows: a title and a header, or a header and data or units?"""
        title, names = ([cell for cell in self.rows[i] if cell] for i in (upper, lower))
        cells = enumerate(self.rows[lower][:_COLUMNS_SEEN])
        texts = [(cell, self.below(lower, j)) for j, cell in cells if j not in self.valued]
        signs = len(self.split(lower)[1]) + (lower > upper + 1)
        signs += sum(min(counts.values(), default=0) > 2 for _, counts in texts)
        units = 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in names) > len(self.valued or names)
        if signs < 2 or units or any(cell in counts for cell, counts in texts):
            return False
        words = " ".join(title).split()
        surplus = len(words) - len(" ".join(names).split())  # names are terser than prose
        dated = any(map(is_value, words)) and not _count_up(title)
        return surplus > 0 or dated or (surplus == 0 and bool(texts))

    def names_columns(self, i: int, expect_data: bool) -> bool:
        """Whether a row is a header although it has no words above values."""
        row = self.rows[i]
        is_last = not any(map(any, self.rows[i + 1 :]))
        if values := self.split(i)[0]:
            return _count_up(values) and not is_last and not _count_up(self.split(i + 1)[0])
        if is_last:
            return not expect_data
        recurring = [c in self.below(i, j) for j, c in enumerate(row[:_COLUMNS_SEEN]) if c]
        missing = any(j < len(row) and is_missing(row[j]) and (j or row[j]) for j in self.valued)
        return 4 * sum(recurring) < len(recurring) and not missing  # an index may have no name

    def holds_units(self, i: int) -> bool:
        if set("".join(self.rows[i])) == {"-"}:  # no units, or a rule under the header
            return True
        values, words = self.split(i)
        alone = len(self.valued) > 2 and len(words) == 1 == sum(
            not is_missing(c) for c in self.rows[i]
        )
        return not values and (len(words) > 1 or alone or any(map(_BRACKETED.fullmatch, words)))

    def _precedes_break(self, i: int) -> bool:
        """Whether an empty row and labels come soon, as they do after "Exported: 1 May"."""
        soon = range(i, min(i + 15, len(self.rows) - 1))
        return any(not any(self.rows[k]) and self.split(k + 1)[1] for k in soon)


def _n_filled(row: Row) -> int:
    return len(row) - row.count("")


def _mostly_values(cells: Row) -> bool:
    present = [cell for cell in cells if not is_missing(cell)]
    return bool(present) and 2 * sum(map(is_value, present)) >= len(present)


def _steps(cells: Row) -> set[int]:
    whole = all(cell.isdecimal() and len(cell) < 10 for cell in cells)
    return {int(b) - int(a) for a, b in pairwise(cells[:_COLUMNS_SEEN])} if whole else set()


def _count_up(cells: Row) -> bool:
    """Whether numbers look like the names of columns: 0, 1, 2... or years."""
    if _steps(cells) not in ({1}, {5}, {10}):
        return False
    return all(1900 <= int(cell) <= 2100 for cell in cells) or cells[:3] == ["0", "1", "2"]
