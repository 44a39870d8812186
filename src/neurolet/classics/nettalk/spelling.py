"""Words as arrays of letter codes."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

N_SYMBOLS = 29  # the blank, 26 letters, and two punctuation marks that single words never use


def letter_codes(words: list[str], margin: int = 0) -> np.ndarray:
    """(words, margin + length + margin) for words of one length: a is 1, and the blank is 0."""
    letters = np.frombuffer("".join(words).encode("ascii"), np.uint8).reshape(len(words), -1)
    return np.pad(letters.astype(np.int32) - (ord("a") - 1), ((0, 0), (margin, margin)))


def by_length(words: Iterable[str], at_most: int = 1024) -> list[list[str]]:
    """Groups of words of one length, each of which fits a rectangular array."""
    groups = defaultdict(list)
    for word in words:
        groups[len(word)].append(word)
    return [
        group[start : start + at_most]
        for group in groups.values()
        for start in range(0, len(group), at_most)
    ]
