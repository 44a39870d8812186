"""Telling what a column's distinct values are: codes, identifiers or text."""

import re
from collections import Counter
from collections.abc import Mapping
from itertools import chain, filterfalse, islice

import numpy as np

# With fewer levels than this, none is pooled and a column is never taken for an identifier.
FEW_LEVELS = 10
# A word, a whole text or a combination of levels is kept only if so many rows have it.
FEWEST_ROWS = 3
RARE_SHARE = 0.04  # of the rows; with fewer in rare levels, words add too little for their cost
FEWEST_CODES = 30  # with fewer distinct numbers, a curve can give each its own value
SMALL = range(500)  # ages, sizes and the like, whose counts can be very uneven
YEARS = range(1800, 2101)

# A run of letters and digits, or one character of a script that has no spaces between words.
_WORD = re.compile("[\u2e80-\ud7af]|[^\\W_\u2e80-\ud7af]+")
IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[\W_])?id|id[\W_].*|index|idx|row[\W_]?(names?|num|number|no|nr|id)?|unnamed: \d+|"
    r"__index_level_\d+__|(record|customer|patient|user)id|)|.*[a-z](Id|ID)"
)


def are_codes(name: str, counts: Mapping[str, int]) -> bool:
    """Whether whole numbers, which `counts` spells, name things rather than measure them."""
    counts = {level: n for level, n in counts.items() if level}
    if not FEWEST_CODES <= len(counts) <= sum(counts.values()) / 2:
        return False
    if not all(level.isascii() and level.isdigit() and len(level) < 19 for level in counts):
        return False
    if IDENTIFIER_NAME.fullmatch(name):
        return True
    if any(all(int(level) in span for level in counts) for span in (SMALL, YEARS)):
        return False
    # How common an amount is changes smoothly from one to the next, round numbers apart.
    uneven = np.array([n for x, n in sorted((int(t), n) for t, n in counts.items()) if x % 5])
    if 2 * uneven.sum() < sum(counts.values()):
        return False
    jumps = abs(np.diff(np.sqrt(uneven), 2)) > 3.7  # three deviations, for Poisson counts
    return bool(jumps.sum() > 3 + 0.02 * len(jumps))


def has_words(counts: Mapping[str, int]) -> bool:
    """Whether some levels are rare, and their spelling could say what they are like."""
    rare = [n for level, n in counts.items() if level and n < 5]
    if len(rare) < FEW_LEVELS or sum(rare) < RARE_SHARE * sum(
        n for level, n in counts.items() if level
    ):
        return False
    texts = list(islice(filter(None, counts), 2000))
    words = [set(filterfalse(str.isdigit, _WORD.findall(text[:300].lower()))) for text in texts]
    spread = Counter(chain(*words))
    # A word that every text has, as in "order 17", tells none apart.
    shared = {word for word, n in spread.items() if FEWEST_ROWS <= n < 0.9 * len(texts)}
    if np.mean([not shared.isdisjoint(own) for own in words]) >= 0.3:
        return True
    # Names and misspelt labels share only pieces of words, as does text with no spaces.
    spelt = np.mean([len(text) > 3 and not re.search(r"\d", text) for text in texts]) >= 0.8
    return bool(spelt) and not (why_unique(counts) and all(map(str.isascii, texts)))


def why_unique(counts: Mapping[str, int]) -> str | None:
    """Whether text repeats too seldom to learn from: an "identifier" or "free text"."""
    repeats = np.array([n for level, n in counts.items() if level])
    if len(repeats) < FEW_LEVELS or repeats[repeats >= 5].sum() > 0.05 * repeats.sum():
        return None
    wordy = np.mean([len(level.split()) for level in islice(counts, 1000)]) >= 3.5
    if len(repeats) <= (0.7 if wordy else 0.9) * repeats.sum():
        return None
    return "free text" if wordy else "identifier"
