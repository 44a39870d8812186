"""Reading the columns that a model uses, each with the type that it learned."""

import math
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from neurolet.encoding.matching import Levels
from neurolet.encoding.sources import (
    Source,
    infinity_error,
    is_scalar,
    refuse_infinity,
    side_by_side,
    source_of,
)
from neurolet.io.cells import Cells, cells_of
from neurolet.io.column import Column
from neurolet.io.kinds import CATEGORY, DATE, NUMBER
from neurolet.io.spellings import EPOCH, PLAIN
from neurolet.io.zones import LOCAL

_PLAIN_NUMBERS = frozenset({float, int, bool, np.float64, np.float32, np.int64})


class Parsed(NamedTuple):
    """The used columns, in the user's units."""

    numbers: np.ndarray  # float64 (rows, p): NaN if missing, booleans 0 and 1, local seconds
    codes: np.ndarray  # int32 (rows, c): 0 for an unseen or rare level
    sparse: Any = None  # float64 CSR (rows, n_sparse)


class Parser:
    def __init__(self, columns: Sequence[Column], named: bool) -> None:
        self.columns = columns
        self.names = [column.name for column in columns] if named else None
        used = [j for j, column in enumerate(columns) if column.used]
        self.number_positions = [j for j in used if columns[j].kind != CATEGORY]
        self.code_positions = [j for j in used if columns[j].kind == CATEGORY]
        self._numbers = [columns[j] for j in self.number_positions]
        self._categories = [Levels(columns[j]) for j in self.code_positions]
        self._has_dates = any(column.kind == DATE for column in self._numbers)
        self._number_names = [column.name for column in self._numbers]

    def parse(self, X: object, allow_recoded: bool = False) -> Parsed:
        if type(X) is dict and self.names and (row := self._parse_row(X)):
            return row
        source = source_of(X)
        wanted = self.number_positions + self.code_positions
        positions = positions_in(source, self.names, len(self.columns), wanted)
        split = len(self._numbers)
        numbers = self._parse_numbers(source, positions[:split])
        refuse_infinity(numbers, self._number_names)
        codes = []
        for levels, j in zip(self._categories, positions[split:], strict=True):
            cells = source.cells(j, levels.column.name)
            if cells.texts is None:
                refuse_infinity(cells.values[:, None], [levels.column.name])
            codes.append(levels.codes(cells, allow_recoded))
        return Parsed(numbers, side_by_side(codes, source.shape[0], np.int32))

    def _parse_numbers(self, source: Source, positions: Sequence[int]) -> np.ndarray:
        if source.matrix is not None and not self._has_dates:
            matrix = source.matrix
            if len(positions) < source.shape[1]:
                matrix = matrix[:, positions] if source.is_sparse else matrix.take(positions, 1)
            return np.ascontiguousarray(matrix.toarray() if source.is_sparse else matrix, float)
        # Fetching columns one by one is most of the work on a wide, short frame.
        is_wide = len(positions) > max(32, source.shape[0] // 16, source.shape[1] // 2)
        if is_wide and not self._has_dates and (floats := source.floats()) is not None:
            return np.ascontiguousarray(floats[:, positions], float)
        columns = [
            _numbers(column, source.cells(j, column.name))
            for column, j in zip(self._numbers, positions, strict=True)
        ]
        return side_by_side(columns, source.shape[0], np.float64)

    def _parse_row(self, row: dict) -> Parsed | None:
        """The quick way for a dict of single values; None if it is anything else."""
        numbers = []
        codes = []
        try:
            for column in self._numbers:
                value = row[column.name]
                if type(value) not in _PLAIN_NUMBERS or column.kind == DATE:
                    if not is_scalar(value):
                        return None
                    value = math.nan if value is None else _number(column, value)
                numbers.append(value)
            for levels in self._categories:
                column = levels.column
                value = row[column.name]
                code = column.codes.get(value) if type(value) is str else None
                if code is None and not is_scalar(value):
                    return None
                codes.append(code or levels.code_of(value))
        except (KeyError, TypeError):
            return None
        if math.inf in numbers or -math.inf in numbers:
            raise infinity_error(self._number_names[[abs(x) for x in numbers].index(math.inf)], 0)
        if not numbers and not codes:
            return None
        return Parsed(np.array([numbers], np.float64), np.array([codes], np.int32))


def positions_in(
    source: Source, names: list[str] | None, width: int, wanted: Sequence[int]
) -> Sequence[int]:
    """Where `source` has the `wanted` columns: by name if both sides have names."""
    if names is None or source.names is None:
        if source.shape[1] != width:
            raise ValueError(
                f"X has {source.shape[1]} features, but the model is expecting {width} features "
                "as input"
            )
        return wanted
    places = {name: j for j, name in enumerate(source.names)}
    if absent := [names[j] for j in wanted if names[j] not in places]:
        listed = ", ".join(map(repr, absent[:10])) + ", ..." * (len(absent) > 10)
        raise ValueError(f"the data lacks the column{'s' * (len(absent) > 1)} {listed}")
    return [places[names[j]] for j in wanted]


def _number(column: Column, value: object) -> float:
    plain = column.kind == NUMBER and column.spelling.decimal != "," and not column.spelling.missing
    if plain and isinstance(value, str) and PLAIN.fullmatch(value):
        return float(value)
    if column.kind == DATE and isinstance(value, datetime) and value == value:
        zone = column.spelling.zone
        converts = value.tzinfo and zone not in ("", LOCAL)
        moment = value.astimezone(ZoneInfo(zone)) if converts else value
        return (moment.replace(tzinfo=None) - EPOCH).total_seconds()
    return _numbers(column, cells_of(column.name, [value]))[0]


def _numbers(column: Column, cells: Cells) -> np.ndarray:
    return cells.numbers(column.name, column.kind, column.spelling)[0]
