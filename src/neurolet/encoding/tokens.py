"""Cutting text into hashed tokens, by a rule simple enough for ONNX and C to follow exactly.

Each character stands for a symbol, and 0 separates words. An odd symbol is a word by itself, and
so is a run of even ones. With all arithmetic modulo 2³², the tokens and their hashes are:

| WORD  | each word                    | h = 1, and then h = h * P + symbol for each symbol      |
| PAIR  | each word with the one after | first * Q + second                                      |
| PIECE | each symbol of a word        | ((3 * P + before) * P + symbol) * P + after; 0 outside  |
"""

import unicodedata
from collections.abc import Sequence

import numpy as np

from neurolet.kernels.compiler import compiled

WORD, PAIR, PIECE = range(3)
P = 0x9E3779B1
Q = 0x85EBCA6B
LATIN_END = 0x250  # letters below this lose their accents
TEXTS_AT_ONCE = 4096


def symbol_of(character: str) -> int:
    """Letters and digits are even; punctuation, emoji and scripts such as Chinese are odd."""
    category = unicodedata.category(character)[0]
    if category in "CZ":  # controls and spaces
        return 0
    if category == "L" and ord(character) < LATIN_END:
        character = unicodedata.normalize("NFKD", character)[0]
    stands_alone = category in "PS" or unicodedata.east_asian_width(character) == "W"
    return 2 * ord(character.casefold()[0]) + stands_alone


def tokens_of(
    texts: Sequence[str], alphabet: np.ndarray, pieces: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each text's distinct tokens, in rising order of hash.

    Args:
        texts: Any number of them.
        alphabet: The symbol of each code point. The last entry serves for all later ones.
        pieces: Whether to include the pieces of words.

    Returns:
        For each token: its hash, the number of its text, and its kind.
    """
    found = [np.empty(0, np.uint64)]
    for start in range(0, len(texts), TEXTS_AT_ONCE):
        some = texts[start : start + TEXTS_AT_ONCE]
        joined = "\0".join(["", *some, ""]).encode("utf-32-le", "surrogatepass")
        symbols = alphabet.take(np.frombuffer(joined, np.uint32), mode="clip")
        ends = np.cumsum([len(text) + 1 for text in some])
        keys = np.empty(3 * len(symbols), np.uint64)
        found.append(keys[: _scan(symbols, ends, start, pieces, keys)].copy())
    keys = np.concatenate(found)
    keys.sort()
    is_first = np.ones(len(keys), bool)
    is_first[1:] = keys[1:] >> 2 != keys[:-1] >> 2
    keys = keys[is_first]
    return (keys >> 32).view(np.int64), keys.astype(np.uint32) >> 2, keys.astype(np.uint8) & 3


@compiled
def _scan(
    symbols: np.ndarray, ends: np.ndarray, first_text: int, pieces: bool, keys: np.ndarray
) -> int:
    """Write hash << 32 | text << 2 | kind for each token. A 0 lies at each end of each text."""
    n_keys = 0
    start = 1
    for text in range(len(ends)):
        place = (first_text + text) << 2
        word = 1
        previous = 0
        has_previous = False
        for i in range(start, ends[text]):
            symbol = symbols[i]
            if symbol == 0:
                continue
            before = 0 if (symbol | symbols[i - 1]) & 1 else symbols[i - 1]
            after = 0 if (symbol | symbols[i + 1]) & 1 else symbols[i + 1]
            word = word * P + symbol
            if pieces:
                keys[n_keys] = (((3 * P + before) * P + symbol) * P + after) << 32 | place | PIECE
                n_keys += 1
            if after == 0:
                keys[n_keys] = word << 32 | place | WORD
                keys[n_keys + 1] = (previous * Q + word) << 32 | place | PAIR
                n_keys += 1 + has_previous
                previous = word
                has_previous = True
                word = 1
        start = ends[text] + 1
    return n_keys
