"""What a model knows of one input column."""

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, lru_cache

from neurolet.io.cells import level_of
from neurolet.io.kinds import MISSING_WORDS, Spelling
from neurolet.io.spellings import as_boolean, as_moment, tidy

MAX_COLUMNS = 100_000
MAX_SPARSE_COLUMNS = 2**24
MAX_LEVELS = 1_000_000

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]\d{1,3})?"
_BAND = re.compile(rf"([(\[]) ?({_NUMBER}|-inf), ?({_NUMBER}|inf) ?([)\]])")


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
    has_words: bool = False  # a category that is also read word by word; its first level is ""

    @property
    def used(self) -> bool:
        return self.reason is None

    @cached_property
    def codes(self) -> dict[str, int]:
        """The code of each level, as it is and trimmed, and of each word for a missing value."""
        codes = {level: code for code, level in enumerate(self.levels, 1)}
        trimmed = {tidy(level): code for level, code in reversed(codes.items())}
        if "" not in codes:  # pandas reads these two levels as missing
            return trimmed | codes | {"": codes.get("None") or codes.get("NA", 0)}
        words = (*MISSING_WORDS, "None", *self.spelling.missing)
        return dict.fromkeys(words, codes[""]) | trimmed | codes

    def code_of(self, value: object) -> int:
        """The code of the level that a value is, in whatever form; 0 if it is none of them."""
        text = level_of(value)
        return self.codes.get(text) or self.codes.get(tidy(text)) or self.loose_code(text)

    def loose_code(self, text: str) -> int:
        """That of the one level with the same `level_key`; 0 if training told several apart."""
        is_possible = 0 < len(text.strip()) <= self._longest_spelling
        return self._codes_by_key.get(self._key(text), 0) if is_possible else 0

    def _key(self, text: str) -> object:
        """Free text keeps its inner spacing, as in exports: its words are read anyway."""
        return level_key(text), text.strip().count(" ") * self.has_words

    @cached_property
    def _longest_spelling(self) -> int:
        """A generous bound, which saves respelling each long text of a column."""
        return 2 * max(map(len, self.codes)) + 40

    @cached_property
    def _codes_by_key(self) -> dict[object, int]:
        codes: dict[object, int] = {}
        for text in {*map(tidy, self.codes)}:
            key = self._key(text)
            codes[key] = self.codes[text] * (codes.get(key, self.codes[text]) == self.codes[text])
        return codes


@lru_cache(1024)
def level_key(text: str) -> object:
    """What a level's spellings share: "00417" and "417.0", "TRUE" and "1", "Plus " and "plus"."""
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    if re.fullmatch(_NUMBER, text):
        return Decimal(text)
    if band := _BAND.fullmatch(text):
        return band[1], float(band[2]), float(band[3]), band[4]
    clock, offset = as_moment(text, "ymd") if text[:4].isdigit() else (as_boolean(text), 0)
    return text if clock is None else clock - (offset if offset == offset else 0)
