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
from neurolet.io.inference import TypeInference
from neurolet.io.kinds import DECIMALS
from neurolet.io.spellings import as_number

SHORT = "\0short"  # an extra column of a block: true for records that lack their last cells
_TOTAL = re.compile(r"(?i)(grand |sub-?)?(totals?|sum):?")


def typed_rows(
    blocks: Iterable[pl.DataFrame], types: TypeInference, name: str
) -> Iterator[pl.DataFrame]:
    """The rows in each block of cells, of the file `name`."""
    n_rows = n_short = first_short = 0
    sums = Counter[str]()
    for block, following in pairwise(chain(blocks, [None])):
        assert block is not None
        short = block.get_column(SHORT, default=pl.repeat(False, block.height, eager=True))
        cells = block.drop(SHORT) if short.name == SHORT else block
        if following is None:
            cells = cells.head(cells.height - _note_rows(cells.tail(20)))
        empty = empty_rows(cells)
        cells = cells.filter(~empty) if empty.any() else cells
        cells = pl.DataFrame(list(map(narrowed, cells.get_columns())))
        if following is None and n_rows + cells.height > 2 and _ends_in_total(cells, types, sums):
            cells = cells.head(-1)
        short = short.head(len(empty)).filter(~empty).head(cells.height).arg_true()
        first_short = first_short if n_short or short.is_empty() else n_rows + short[0]
        n_short += len(short)
        if following is None and n_short:
            _report_short(n_short, first_short, n_rows + cells.height, name)
        if cells.height:
            frame = types.typed(cells, n_rows)
            sums.update({} if following is None else _sums(frame))
            yield frame
        n_rows += cells.height


def empty_rows(frame: pl.DataFrame) -> pl.Series:
    """Which rows have nothing in any cell."""
    rows = pl.int_range(frame.height, eager=True)
    for column in map(frame.to_series, range(frame.width)):
        column = column if len(rows) == frame.height else column.gather(rows)
        if column.dtype == pl.String:
            column = column.str.strip_chars().replace("", None)
        if (rows := rows.filter(column.is_null())).is_empty():
            break
    return pl.repeat(False, frame.height, eager=True).scatter(rows, True)


def _report_short(n_short: int, first: int, n_rows: int, name: str) -> None:
    """Some programs leave off the empty cells that end a row, but hardly in the last row alone."""
    if first == n_rows - 1:
        raise ValueError(
            f"its last row, {first} (counting from 0), has too few cells, as if the file had been "
            "cut off; complete that row, or remove it"
        )
    warnings.warn(
        f"{name}: {n_short:,} of {n_rows:,} rows have too few cells, the first being row {first} "
        "(counting from 0); their last columns are taken as missing",
        stacklevel=1,
    )


def _note_rows(tail: pl.DataFrame) -> int:
    """How many of the last rows are notes: lone remarks in the first column, after an empty row."""
    notes = 0
    rows = tail.reverse().rows() if tail.width > 2 and tail.to_series().dtype == pl.String else []
    for count, row in enumerate(rows, 1):
        first, *others = (str(cell).strip() if cell is not None else "" for cell in row)
        if any(others) or (first and " " not in first):
            return count if first == "```" else notes  # the table was copied from Markdown
        notes = notes if first else count
    return notes


def _ends_in_total(cells: pl.DataFrame, types: TypeInference, earlier: Counter[str]) -> bool:
    """Whether the last row is labelled as a total, and holds the sum of some column."""
    last = cells.row(-1, named=True) if cells.height else {}
    if not any(isinstance(cell, str) and _TOTAL.fullmatch(cell.strip()) for cell in last.values()):
        return False
    sums = earlier.copy()
    sums.update(_sums(deepcopy(types).typed(cells.head(-1))))
    said = ((n, as_number(str(last[n]).strip(), mark)) for n in sums for mark in DECIMALS)
    return any(total and math.isclose(total, sums[name], rel_tol=1e-3) for name, total in said)


def _sums(frame: pl.DataFrame) -> dict[str, float]:
    return {column.name: float(column.sum()) for column in frame if column.dtype.is_numeric()}
