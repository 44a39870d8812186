"""Where a table starts and ends among the rows of a file or sheet.

The rows well below the top show which columns hold values: numbers, dates or booleans. Of the rows
above the data that have words in those columns, the one with the most names is the header. A row
below it is data, unless it is plainly units or more of the header.
"""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate, filterfalse, islice, pairwise, takewhile

from neurolet.io.kinds import is_missing, is_value
from neurolet.io.names import Row, name_key, names_from_header

_TOP_ROWS = 50  # the most that may stand above a table
_COLUMNS_SEEN = 60  # of a wide table, the first and last so many are evidence enough
_UNIT = re.compile(
    r"[(\[{].*|.*[/%°²³µ$€£^].*|[kMGmcdnh]?(?:[gmsVAWJNKlL]|Pa|Hz|Wh|bar|mol)[23]?|USD|EUR|GBP"
    r"|(?i:deg.*|rad|rpm|psi|mmhg|[kmb]p[hm]|(?:year|yr|month|day|hour|h|min|sec|lb|unit|piece)s?"
    r"|pp[mb]|int|integer|float|double|real|numeric|number|string|text|bool|boolean|avg|tot|smp"
    r"|ts|rn|volts?|(open-ended )?response)"
)
_PLAIN_QUESTION = {"Response", "Open-Ended Response"}  # as survey tools label one
_ANSWER = re.compile(r"[<>]|[\d.]+ ?\w|n[/.]\w\b|(?i:unk|refus|decl|withh|pend|err|tb.$|.*n[o']t )")


class Outline:
    """`rows` are the first rows, stripped. With `every_row`, whatever could be a row is one."""

    def __init__(self, rows: list[Row], every_row: bool) -> None:
        self.rows = rows
        self.every_row = every_row
        body = [row for row in rows[: 2 * _TOP_ROWS] if any(row)]
        self.width = Counter(map(len, reversed(body))).most_common(1)[0][0]
        self.most_filled = max(map(_n_filled, body))
        body = [row for row in body if _n_filled(row) > 1] or body
        body = body[len(body) // 2 :][-15:]
        seen = (j for j in range(self.width) if not _COLUMNS_SEEN <= j < self.width - _COLUMNS_SEEN)
        self.valued = [j for j in seen if _mostly_values([row[j] for row in body if j < len(row)])]

    def header_rows(self, header: bool | None, depth: int | None, known: list[str]) -> range:
        """The rows from the header to the data; without a header, none, at the data's start."""
        rows = self.rows
        filled = [i for i, row in enumerate(rows) if any(row)][:_TOP_ROWS]
        top = [i for i in filled if not self._is_remark(i)] or filled
        first = top[0]
        keys = {name_key(name) for name in known if not name.isdigit()}
        named = (i for i in filled if 2 * len(keys & {*map(name_key, rows[i])}) > len(keys))
        above = takewhile(lambda i: self._is_labels(i) or self._is_sparse(rows[i]), top)
        labels = list(islice(named, bool(keys))) or [*filter(self._is_labels, above)]
        if not labels and (header or depth or self._names_columns(first, known)):
            labels = [first, *filter(self._stands_out, top[1:2])]
        if header is False or not labels:
            while self.every_row and first and rows[first - 1] == [""] * self.width:
                first -= 1
            return range(first, first)
        rivals = () if depth else filterfalse(self._is_answer, labels[1:])
        found = max([labels[0], *rivals], key=self._rank)
        start = next(filterfalse(self._describes, range(found + 1, len(rows))), len(rows))
        if found - 1 in labels and self._needs(found, -1, known) and self._needs(found - 1, 1, []):
            found -= 1
        return range(found, min(found + depth, len(rows)) if depth else start)

    def header(self, rows: range, known: list[str]) -> Row:
        """A name that spans several columns is joined with each of the names below it."""
        if len(rows) == 1 or not self._needs(rows[0], 1, known):
            return self._uncommented(rows[0])
        upper = [*accumulate(self.rows[rows[0]], lambda left, cell: str(cell or left))]
        spans = Counter(upper)
        pairs = zip(upper, self.rows[rows[1]], strict=True)
        return [f"{a}: {b}" if a and b and spans[a] > 1 else a or b for a, b in pairs]

    def n_notes(self, upwards: Iterable[Row]) -> int:
        """How many of the last rows are notes: after an empty row, remarks and no more data."""
        notes = 0
        remarks = False
        for count, row in enumerate(upwards, 1):
            values, words = self._split(row)
            prose = " " in "".join(row) and 2 * _n_filled(row) < self.width and not self.every_row
            stray = words and not (values and all(row)) and not any(map(_ANSWER.match, words))
            if not any(row) or (row[0].startswith(("#", "```")) and len(row) < self.width):
                notes = count if any(row) or remarks else notes
            elif self.width > 1 and (len(row) != self.width or stray or (prose and not values)):
                remarks |= not values
            else:
                break
        return notes

    def _split(self, row: Row) -> tuple[Row, Row]:
        """A row's values and its words, in the columns that hold values."""
        cells = [row[j] for j in self.valued if j < len(row) and not is_missing(row[j])]
        return [c for c in cells if is_value(c)], [c for c in cells if not is_value(c)]

    def _texts(self, i: int) -> list[tuple[str, Counter[str]]]:
        """A row's cells in the other columns, each with the cells below it."""
        below = [row for row in self.rows[i + 1 :] if any(row)]
        cells = [(j, c) for j, c in enumerate(self.rows[i][:_COLUMNS_SEEN]) if j not in self.valued]
        return [(c, Counter(row[j] for row in below if j < len(row))) for j, c in cells if c]

    def _uncommented(self, i: int) -> Row:
        """NumPy writes a header as "# a b c"."""
        first, *rest = self.rows[i]
        return (
            rest if first == "#" and len(rest) == self.width else [first.removeprefix("# "), *rest]
        )

    def _is_sparse(self, row: Row) -> bool:
        return 2 * _n_filled(row) <= self.most_filled

    def _is_remark(self, i: int) -> bool:
        """A comment, a title that fills few columns, or "Date, 1 May" soon before an empty row."""
        row = self.rows[i]
        n = _n_filled(row)
        if row[0].startswith("#"):
            return len(self._uncommented(i)) != self.width or not any(self._split(row))
        if n <= 2 and not is_value(row[0]) and any(map(self._restarts, range(i + 2, i + 16))):
            return bool(self.valued) or self._is_sparse(row) or any(map(is_value, row))
        few = self._is_sparse(row) and (len(row) < self.width or 1 == n < self.most_filled - 1)
        return few and not is_value(row[0]) and not is_missing(row[0])

    def _restarts(self, i: int) -> bool:
        """Whether a table could start here, after an empty row."""
        if i >= len(self.rows) - 1 or any(self.rows[i - 1]) or self._is_sparse(self.rows[i]):
            return False
        later = (self._split(row)[0] for row in self.rows[i + 1 : i + 6])
        return not self.valued or (self._is_labels(i) and any(later))

    def _is_labels(self, i: int) -> bool:
        values, words = self._split(self.rows[i])
        return bool(words) and (len(words) >= len(values) or min(_steps(values), default=0) > 0)

    def _stands_out(self, i: int) -> bool:
        """Whether a row has new words in two columns whose cells otherwise all repeat."""
        closed = (c not in seen for c, seen in self._texts(i) if min(seen.values(), default=0) > 2)
        return sum(closed) > 1

    def _is_answer(self, i: int) -> bool:
        """Whether a row of words is data all the same: "unknown", or a level that comes again."""
        words = self._split(self.rows[i])[1]
        recurs = any(cell in below and not is_missing(cell) for cell, below in self._texts(i))
        return recurs or 3 * sum(bool(_ANSWER.match(word)) for word in words) > len(words)

    def _rank(self, i: int) -> tuple:
        """A header is no wider than the table, and has many names, few units and few words."""
        row = self._uncommented(i)
        values = self._split(row)[0]
        names = {row[0], *filter(None, row)}.difference(() if _count_up(values) else values)
        units = 2 * sum(map(bool, map(_UNIT.fullmatch, row))) > _n_filled(row)
        apart = i > 0 and not any(self.rows[i - 1])
        return not any(row[self.width :]), len(names), apart, not units, -len(" ".join(row).split())

    def _names_columns(self, i: int, known: list[str]) -> bool:
        """Whether a row is a header although it has no words above values."""
        row = self.rows[i]
        below = next(filter(any, self.rows[i + 1 :]), [])
        if values := self._split(row)[0]:
            return bool(below) and _count_up(values) and not _count_up(self._split(below)[0])
        recurring = [cell in others for cell, others in self._texts(i)]
        missing = any(j < len(row) and is_missing(row[j]) and (j or row[j]) for j in self.valued)
        return 4 * sum(recurring) < len(recurring) and not missing and (any(below) or not known)

    def _needs(self, i: int, step: int, known: list[str]) -> bool:
        """Whether the row `step` away names a column whose name here is blank or repeated."""
        row = self.rows[i]
        other = self.rows[i + step]
        counts = Counter(row)
        suffices = bool(known) and {*known} <= {*names_from_header(row, known)}
        lacking = (b and (not a or counts[a] > 1) for a, b in zip(row, other, strict=True))
        return len(row) == len(other) and not suffices and any(lacking)

    def _describes(self, i: int) -> bool:
        """Whether a row below the header is a rule, units, descriptions or a question's choices."""
        row = self.rows[i]
        values, words = self._split(row)
        if set("".join(row)) == {"-"}:
            return not self.every_row or "---" in row[0]
        if values or not any(row):
            return False
        choices = not row[0] and self._needs(i - 1, 1, [])
        comment = bool(words) and row[0].startswith("#") and not is_missing(row[0])
        if choices or comment or sum(map(_PLAIN_QUESTION.__contains__, row)) > bool(row[0]):
            return True
        cells = words + [cell for cell, _ in self._texts(i) if not is_missing(cell)]
        units = 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in cells) > len(cells)
        prose = sum(" " in cell or bool(_UNIT.fullmatch(cell)) for cell in cells)
        wordy = (3 if len({*words}) > 2 else 2) * prose > len(cells)
        varied = len({*cells}) > 1 and (wordy or self._needs(i - 1, 1, []))
        return bool(words) and (units or varied) and not self._is_answer(i)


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
    years = _steps(cells) in ({1}, {5}, {10}) and all(1900 <= int(cell) <= 2100 for cell in cells)
    return years or (_steps(cells) == {1} and cells[:3] == ["0", "1", "2"])
