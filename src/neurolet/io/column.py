"""What a model knows of one input column."""

import re
from dataclasses import dataclass
from functools import cached_property

from neurolet.io.cells import level_of
from neurolet.io.kinds import GAP_WORDS, Spelling
from neurolet.io.spellings import as_number, tidy

MAX_COLUMNS = 100_000
MAX_SPARSE_COLUMNS = 2**24
MAX_LEVELS = 1_000_000

_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")


@dataclass(frozen=True)
class Column:
    """`kind` is "number", "boolean", "date" or "category". `reason` says why it is left out."""

    name: str
    kind: str
    reason: str | None = None
    levels: tuple[str, ...] = ()  # levels[i] has code i + 1, commonest first; "" is missing
    low: float | None = None  # the training range of anything but a category
    high: float | None = None
    has_gaps: bool = False
    spelling: Spelling = Spelling()

    @property
    def used(self) -> bool:
        return self.reason is None

    @cached_property
    def codes(self) -> dict[str, int]:
        """The code of each level and of each word for a missing value; other text has 0."""
        codes = {level: code for code, level in enumerate(self.levels, 1)}
        if "" not in codes:
            return codes
        return dict.fromkeys(GAP_WORDS + self.spelling.missing, codes[""]) | codes

    def code_of(self, value: object) -> int:
        """The code of any value. Failing an exact match, " a" finds "a", and "1.0" finds "1"."""
        if not isinstance(value, str):
            return self.code_of_number(level_of(value))
        return self.codes.get(value) or self._loose_codes.get(_loose(value), 0)

    def code_of_number(self, level: str) -> int:
        """The code of what was not text: 7 finds the level "007" if there is no "7"."""
        return self.codes.get(level) or self._codes_by_value.get(level) or self.code_of(level)

    @cached_property
    def _loose_codes(self) -> dict[str, int]:
        rarest_first = sorted(self.codes, key=self.codes.__getitem__, reverse=True)
        return {_loose(level): self.codes[level] for level in rarest_first}

    @cached_property
    def _codes_by_value(self) -> dict[str, int]:
        values = ((as_number(level, "."), code) for level, code in reversed(self.codes.items()))
        return {level_of(value): code for value, code in values if value is not None}


def _loose(text: str) -> str:
    text = tidy(text)
    if text.lower() in ("true", "false"):
        return text.lower()
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(text)) else text
