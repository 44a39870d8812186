"""Which of a file's records are rows of data: not empty ones, nor notes and totals below."""

import math
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from copy import deepcopy
from itertools import chain, pairwise

import polars as pl

from neurolet.io.conversion import narrowed
from neurolet.io.kinds import DECIMALS
from neurolet.io.spellings import as_number
from neurolet.io.textfile import SHORT, empty_rows
from neurolet.io.typist import Typist

_TOTAL = re.compile(r"(?i)(grand |sub-?)?(totals?|sum):?")


def typed_rows(blocks: Iterable[pl.DataFrame], typist: Typist, name: str) -> Iterator[pl.DataFrame]:
    """The rows in each block of cells, of the file `name`."""
    n_rows = 0
    sums = Counter[str]()
    n_short = 0
    first_short = 0
    for block, following in pairwise(chain(blocks, [None])):
        assert block is not None
        cells, short = _data(block, following is None)
        if following is None and n_rows + cells.height > 2 and _ends_in_total(cells, typist, sums):
            cells = cells.head(-1)
            short = short.head(-1)
        if short.any():
            first_short = first_short if n_short else n_rows + short.arg_true()[0]
            n_short += int(short.sum())
        if following is None and n_short:
            _report_short(n_short, first_short, n_rows + cells.height, name)
        if cells.height:
            frame = typist.typed(cells, n_rows)
            if following is not None:
                sums.update(_sums(frame))
            yield frame
        n_rows += cells.height


def _data(block: pl.DataFrame, is_last: bool) -> tuple[pl.DataFrame, pl.Series]:
    """The cells without empty rows and notes, and which of those rows are short."""
    short = block.get_column(SHORT, default=pl.repeat(False, block.height, eager=True))
    cells = block.drop(SHORT) if short.name == SHORT else block
    if is_last and (notes := _note_rows(cells.tail(20))):
        cells = cells.head(-notes)
        short = short.head(-notes)
    if (empty := empty_rows(cells)).any():
        cells = cells.filter(~empty)
        short = short.filter(~empty)
    return pl.DataFrame(list(map(narrowed, cells.get_columns()))), short


def _report_short(n_short: int, first: int, n_rows: int, name: str) -> None:
    """Some programs leave off the gaps that end a row, but hardly in the last row alone."""
    if first == n_rows - 1:
        raise ValueError(
            f"its last row, {first} (counting from 0), has too few cells, as if the file had been "
            "cut off; complete that row, or remove it"
        )
    warnings.warn(
        f"{name}: {n_short:,} of {n_rows:,} rows have too few cells, the first being row {first} "
        "(counting from 0); their last columns are taken as gaps",
        stacklevel=1,
    )


def _note_rows(tail: pl.DataFrame) -> int:
    """How many of the last rows are notes: lone remarks in the first column, after an empty row."""
    notes = 0
    if tail.width < 3 or tail.to_series().dtype != pl.String:
        return 0
    for count, row in enumerate(tail.reverse().iter_rows(), 1):
        first, *others = (str(cell).strip() if cell is not None else "" for cell in row)
        if not any(others) and first == "```":  # the table was copied from Markdown
            return count
        if any(others) or (first and " " not in first):
            break
        notes = notes if first else count
    return notes


def _ends_in_total(cells: pl.DataFrame, typist: Typist, earlier: Counter[str]) -> bool:
    """Whether the last row is labelled as a total, and holds the sum of some column."""
    last = cells.row(-1, named=True) if cells.height else {}
    if not any(isinstance(cell, str) and _TOTAL.fullmatch(cell.strip()) for cell in last.values()):
        return False
    sums = earlier.copy()
    sums.update(_sums(deepcopy(typist).typed(cells.head(-1))))
    return any(
        math.isclose(as_number(str(last[name]).strip(), mark) or 0, total, rel_tol=1e-3)
        for name, total in sums.items()
        for mark in DECIMALS
        if total
    )


def _sums(frame: pl.DataFrame) -> dict[str, float]:
    return {column.name: float(column.sum()) for column in frame if column.dtype.is_numeric()}
