"""A category's codes for new values: by `Column.code_of`, and for floats by their rounding."""

import math
from functools import cached_property

import numpy as np

from neurolet.io.cells import Cells, level_of
from neurolet.io.column import Column
from neurolet.io.kinds import NUMBER, is_missing
from neurolet.io.spellings import as_number

# A column with few levels has been recoded if so many rows repeat others, and none is known.
FEW_LEVELS = 20
MANY_ROWS = 50
_EXACT = 2**24  # even float32 holds every smaller whole number


class Levels:
    def __init__(self, column: Column) -> None:
        self.column = column

    def codes(self, cells: Cells, allow_recoded: bool) -> np.ndarray:
        texts, index = cells.indexed()
        floats = cells.kind == NUMBER and (dtype := cells.values.dtype).kind == "f"
        values = [dtype.type(text or "nan") for text in texts] if floats else texts
        codes = np.array([*map(self.code_of, values), self.column.codes[""]], np.int32)
        if len(index) >= MANY_ROWS and not allow_recoded and not self.column.has_words:
            self._refuse_recoded(texts, index, codes)
        return codes[index]

    def code_of(self, value: object) -> int:
        if type(value) is str and (code := self.column.codes.get(value)):
            return code
        if isinstance(value, float | np.floating) and abs(number := float(value)) >= _EXACT:
            dtype = np.float32 if isinstance(value, np.float32) else np.float64
            if self._rounded[dtype].get(number) == 0:
                raise ValueError(
                    f"column {self.column.name!r}: the float {value:.0f} has lost the digits that "
                    "tell its categories apart; give them as integers or text"
                )
        return self.column.code_of(value) or self._code_by_rounding(value)

    def _code_by_rounding(self, value: object) -> int:
        """0.1 in float32 is 0.10000000149, whether that side is training or this value."""
        text = level_of(value)
        number = as_number(text, ".") if text[-1:].isdigit() and text[0] in "-0123456789" else None
        if number is None or not self._numbers:
            return 0
        for dtype, codes in self._rounded.items():
            rounded = float(dtype(number)) if abs(number) < 1e38 else math.nan
            was_rounded = isinstance(value, float | np.floating) and rounded == number
            if (code := codes.get(rounded)) and (was_rounded or self._were_rounded[dtype]):
                return code
        return 0

    @cached_property
    def _numbers(self) -> dict[int, float]:
        """The levels that rounding could change, or could have changed, by code."""
        levels = enumerate(self.column.levels, 1)
        numbers = ((code, as_number(text, ".")) for code, text in levels if not _is_small(text))
        return {code: x for code, x in numbers if x is not None and abs(x) < 1e38}

    @cached_property
    def _rounded(self) -> dict[type, dict[float, int]]:
        """For each float type, the code of each level rounded to it; 0 where several meet."""
        tables: dict[type, dict[float, int]] = {np.float64: {}, np.float32: {}}
        for dtype, codes in tables.items():
            for code, number in self._numbers.items():
                rounded = float(dtype(number))
                codes[rounded] = 0 if rounded in codes else code
        return tables

    @cached_property
    def _were_rounded(self) -> dict[type, bool]:
        levels = [(self.column.levels[code - 1], x) for code, x in self._numbers.items()]
        return {t: all(level == level_of(t(x)) for level, x in levels) for t in self._rounded}

    def _refuse_recoded(self, texts: list[str], index: np.ndarray, codes: np.ndarray) -> None:
        known = [level for level in self.column.levels[: FEW_LEVELS + 2] if level]
        if not 2 <= len(known) <= FEW_LEVELS or np.count_nonzero(codes == 0) < 2:
            return
        counts = np.bincount(index + 1, minlength=len(texts) + 1)[1:]
        given = [i for i in np.flatnonzero(counts) if not is_missing(texts[i].strip())]
        repeated = counts[given].sum() >= max(MANY_ROWS, 2 * len(given))
        if len(given) > 1 and repeated and not codes[given].any():
            raise ValueError(
                f"column {self.column.name!r} seems to be recoded: it has "
                f"{[texts[i] for i in given[:5]]}, and none of the levels that the model learned, "
                f"such as {known[:5]}; spell them as in training, or leave them missing"
            )


def _is_small(text: str) -> bool:
    return text.isdigit() and len(text) < len(str(_EXACT))
