"""Which of a file's records are rows of data: not empty lines, nor notes and totals below."""

import math
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from copy import deepcopy
from itertools import chain, pairwise
from typing import NamedTuple

import polars as pl

from neurolet.io.inference import TypeInference
from neurolet.io.kinds import DECIMALS
from neurolet.io.plan import ReadPlan
from neurolet.io.spellings import as_number

_TOTAL = re.compile(r"(?i)(grand |sub-?)?(totals?|sum):?")


class Block(NamedTuple):
    """Some of a file's records, untyped."""

    cells: pl.DataFrame
    short: pl.Series | None = None  # true for those that lack their last cells
    first_line: int = 0
    n_notes: int = 0  # lines of notes that follow
    spans_lines: bool = True  # whether a line break in a cell starts a line of the file

    def lines(self, records: Iterable[int]) -> list[int]:
        """The line on which each record starts; the one past the last counts too."""
        texts = [column for column in self.cells if column.dtype == pl.String and self.spans_lines]
        lengths = pl.repeat(1, self.cells.height, dtype=pl.Int64, eager=True)
        lengths = sum(
            (text.str.count_matches("\n", literal=True).fill_null(0) for text in texts), lengths
        )
        return (
            pl.Series([self.first_line]).append(lengths).cum_sum().gather(list(records)).to_list()
        )


def data_rows(
    blocks: Iterable[Block], types: TypeInference, plan: ReadPlan, every_row: bool
) -> Iterator[pl.DataFrame]:
    """The rows in each block. `every_row` keeps those whose cells are there, but all empty."""
    n_rows = n_short = first_short = 0
    sums = Counter[str]()
    for block, following in pairwise(chain(blocks, [None])):
        assert block is not None
        cells = block.cells
        short = pl.repeat(False, cells.height, eager=True) if block.short is None else block.short
        kept = ~(empty_rows(cells) & (short | (not every_row)))
        if not kept.all():
            plan.skip(block.lines((~kept).arg_true()), "empty")
            cells = cells.filter(kept)
        if following is None and n_rows + cells.height > 2 and _ends_in_total(cells, types, sums):
            plan.skip(block.lines(kept.arg_true().tail(1)), "totals of the rows above")
            cells = cells.head(-1)
        if block.n_notes:
            (end,) = block.lines([block.cells.height])
            plan.skip(range(end, end + block.n_notes), "notes below the table")
        short = short.filter(kept).head(cells.height).arg_true()
        first_short = first_short if n_short or short.is_empty() else n_rows + short[0]
        n_short += len(short)
        n_rows += cells.height
        if following is None and n_short:
            _report_short(n_short, first_short, n_rows, plan.path)
        if cells.height:
            frame = types.typed(cells, n_rows - cells.height)
            sums.update({} if following is None else _sums(frame))
            yield frame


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
    where = f"{first} (counting from 0)"
    if first == n_rows - 1:
        advice = "as if the file had been cut off; complete that row, or remove it"
        raise ValueError(f"its last row, {where}, has too few cells, {advice}")
    problem = f"{n_short:,} of {n_rows:,} rows have too few cells, the first being row {where}"
    warnings.warn(f"{name}: {problem}; their last columns are taken as missing", stacklevel=1)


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
