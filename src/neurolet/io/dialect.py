"""How the lines of a text file split into cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import NamedTuple

from neurolet.io.kinds import is_missing, is_value, option

SPACES, WIDE_SPACES = ALIGNED = (" ", "  ")
ONE_COLUMN = "\x1f"
# In order of preference, each with the trust that a table split by it gets.
_SEPARATORS = {"\t": 1, ";": 1, ",": 1, "|": 1, ONE_COLUMN: 0.99, SPACES: 0.85, WIDE_SPACES: 0.85}
_NAMES = {"tab": "\t", "\\t": "\t", "space": SPACES, "comma": ",", "semicolon": ";"}
_SCORED_ROWS = 60
_SCORED_CHARACTERS = 2**18  # of a wide table, but at least ten rows
_DECLARED = re.compile(r'"?sep=(.)"?\s*\n')
_UNSPLIT = re.compile(r"[,;|\t]|  |(?:^| )[-\d.]+ [-\d.]+(?: |$)")


class Dialect(NamedTuple):
    """`separator` is a character, or SPACES (any run) or WIDE_SPACES (two or more)."""

    separator: str
    quote: str = '"'
    escape: str | None = None

    def quotes_in(self, text: str) -> int:
        escaped = text.count(self.escape + self.quote) if self.escape else 0
        return text.count(self.quote) - escaped if self.quote in text else 0

    def records(self, text: str) -> Iterator[tuple[int, list[str]]]:
        """Each record's cells, after the number of the line that it ends on."""
        if self.separator == WIDE_SPACES:
            for number, line in enumerate(io.StringIO(text, newline=None), 1):
                yield number, [cell.strip('"') for cell in re.split(r"\s{2,}|\t", line.strip())]
            return
        if self.separator != SPACES and self.quote + " " in text:  # csv refuses "a" ,b
            text = re.sub(rf"{self.quote} +(?={re.escape(self.separator)}|\r?\n)", self.quote, text)
        lines: Iterator[str] = io.StringIO(text, newline=None)
        if self.separator == SPACES:
            lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
        marks = partial(csv.reader, delimiter=self.separator, quotechar=self.quote)
        reader = marks(lines, escapechar=self.escape, skipinitialspace=True, strict=True)
        yield from ((reader.line_num, cells) for cells in reader)

    def head(self, text: str, limit: int) -> list[tuple[int, list[str]]]:
        """The first records, stripped. `text` may end in the middle of one."""
        records = []
        with suppress(csv.Error):
            for line, cells in islice(self.records(text), limit):
                records.append((line, list(map(str.strip, cells))))
        return records


def separator_named(name: str | None) -> str | None:
    separator = _NAMES.get(name or "", name)
    if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
        raise ValueError(f"separator should be a character, 'tab' or 'space', not {name!r}")
    return separator


def dialect_of(head: str, separator: str | None, known: Sequence[str] = ()) -> Dialect:
    """The dialect under which the head looks most like a table; `known` are a model's columns."""
    quoted_singly = '"' not in head and re.search(r"(?m)(?:^|[,;\t])'[^'\n]*'(?:\r?$|[,;\t])", head)
    escaped = '\\"' in head and re.search(r'\\"[^,;|\t\r\n"]', head)
    marks = ("'" if quoted_singly else '"', "\\" if escaped else None)
    if separator := separator or (declared[1] if (declared := _DECLARED.match(head)) else None):
        return Dialect(separator, *marks)
    if len(head) > _SCORED_CHARACTERS:
        lines = head.splitlines(keepends=True)
        head = "".join(lines[: max(10, len(lines) * _SCORED_CHARACTERS // len(head))])
    dialects = [Dialect(s, *marks) for s in _SEPARATORS if s in head or s == ONE_COLUMN]
    best = max(dialects, key=lambda d: _SEPARATORS[d.separator] * _score(d, head, known))
    if best.separator != ONE_COLUMN or len(known) == 1:
        return best
    spaced = Dialect(SPACES, *marks)
    words = _words_in_each_line(spaced, head)
    if words == 2 and not known:
        raise ValueError(
            f"each line has two words, which may be two columns or one; read it with "
            f"{option('separator', 'space')} for two, or {option('separator', 'tab')} for one"
        )
    return spaced if words > 1 else best


def _words_in_each_line(spaced: Dialect, head: str) -> int:
    """0 if the lines differ in that, not counting a title that an empty line sets apart."""
    rows = [cells for _, cells in spaced.head(head.rstrip(), _SCORED_ROWS)]
    start = max((i for i, row in enumerate(rows[:5]) if not row), default=0)
    rows = [row for row in rows[start:] if row and not row[0].startswith("#")]
    is_even = len(rows) > 2 and len(set(map(len, rows))) == 1
    return len(rows[0]) if is_even and not is_value(" ".join(rows[-1])) else 0


def _score(dialect: Dialect, head: str, known: Sequence[str]) -> float:
    """How even the rows are, times how fully their cells have come apart; 2 for known names."""
    records = dialect.head(head, _SCORED_ROWS)
    if len(known) > 1 and any({*known} <= {*cells} for _, cells in records[:1]):
        return 2
    rows = [cells for _, cells in records if any(cells)]
    rows = [cells for cells in rows if not cells[0].startswith("#")] or rows
    width = Counter(map(len, reversed(rows))).most_common(1)[0][0] if rows else 0
    if width < (1 if dialect.separator == ONE_COLUMN else 2):
        return 0
    evenness = sum(1 if len(row) == width else 0.5 * (len(row) > 1) for row in rows) / len(rows)
    cells = [cell for row in rows[-10:] for cell in row[:20] if cell]
    wholeness = sum(_wholeness(cell, width) for cell in cells) / max(len(cells), 1)
    stopped_at_once = len(rows) == 1 and records[-1][0] < min(_SCORED_ROWS, head.count("\n"))
    return evenness * wholeness * (0.1 if stopped_at_once else 1)  # as when quotes do not suit it


def _wholeness(cell: str, width: int) -> float:
    if is_missing(cell) or is_value(cell):
        return 1
    unsplit = _UNSPLIT.search(cell, 0, 1000) or (width == 1 and re.search(r"\d | \d", cell))
    return 0.4 if unsplit else 0.8
