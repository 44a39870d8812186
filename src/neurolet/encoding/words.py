"""The block that reads free text."""

import sys
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import scipy

from neurolet.encoding.blocks import FeatureBlock, Indices, Layout, Reals
from neurolet.encoding.levels import FEWEST_ROWS
from neurolet.encoding.parsing import Parsed
from neurolet.encoding.tokens import LATIN_END, PIECE, symbol_of, tokens_of

MOST_TOKENS = 2**16  # in all columns together; each is a row of a table in every member
MOST_CHARACTERS = 2**24  # of a column, from which its vocabulary is chosen
# In longer texts, pieces take most of the time and add next to nothing to words and pairs.
MOST_WORDS_FOR_PIECES = 30


@dataclass(frozen=True, eq=False)
class Words(FeatureBlock):
    """A token's weight if the text has it, over the norm of all such weights in that column.

    There is an output for each token of each column, in rising order of hash; see tokens.py.
    `characters` are rising code points and `symbols` what they stand for. Any other is 0.
    """

    reads = "sparse"
    writes = "sparse"

    hashes: Indices
    kinds: Indices
    weights: Reals
    characters: Indices
    symbols: Indices

    @classmethod
    def from_counts(cls, counts: Mapping[int, Mapping[str, int]]) -> Self:
        """For the columns at some positions, given how many rows hold each of their texts."""
        samples = {j: _sample(texts) for j, texts in counts.items()}
        characters, symbols = np.array(sorted(_alphabet(list(samples.values())).items())).T
        alphabet = _as_table(characters, symbols)
        most = MOST_TOKENS // len(samples)
        parts = [_vocabulary(j, texts, alphabet, most) for j, texts in samples.items()]
        columns, hashes, kinds, weights = map(np.concatenate, zip(*parts, strict=True))
        return cls(columns, hashes, kinds, weights, characters, symbols)

    def spans(self) -> dict[int, slice]:
        """The outputs of each column, by its position."""
        edges = [0, *(np.flatnonzero(self.columns[1:] != self.columns[:-1]) + 1), len(self)]
        return {int(self.columns[a]): slice(a, b) for a, b in pairwise(edges) if a < b}

    def is_sound(self, layout: Layout) -> bool:
        return bool(
            len(self) == len(self.hashes) == len(self.kinds) == len(self.weights)
            and np.isin(self.columns, layout.code_columns).all()
            and len(layout.sparse_columns) == len(self)
            and _is_rising(self.hashes, 0, 2**32, np.diff(self.columns) > 0)
            and ((self.weights > 0) & (self.weights < 1e9)).all()
            and len(self.characters) == len(self.symbols) > 0
            and _is_rising(self.characters, 1, sys.maxunicode + 1)
            and ((self.symbols > 0) & (self.symbols < 2**31)).all()
        )

    def split(self, text: str) -> list[str]:
        """The words of a text, as they are written."""
        known = dict(zip(map(chr, self.characters.tolist()), self.symbols.tolist(), strict=True))
        spaced = (" " if c not in known else f" {c} " if known[c] % 2 else c for c in text)
        return "".join(spaced).split()

    def presence(self, j: int, texts: Sequence[str]) -> "scipy.sparse.csr_array":
        """(texts, outputs): 1 where a text in the column at position `j` has the token."""
        span = slice(*self.columns.searchsorted([j, j + 1]))
        known = self.hashes[span]
        alphabet = _as_table(self.characters, self.symbols)
        hashes, rows, _ = tokens_of(texts, alphabet, PIECE in self.kinds[span])
        places = known.searchsorted(hashes)
        found = known.take(places, mode="clip") == hashes
        cells = np.sort((rows.astype(np.int64) << 32 | places + span.start)[found])
        starts = cells.searchsorted(np.arange(len(texts) + 1) << 32)
        arrays = np.ones(len(cells)), cells.astype(np.int32), starts.astype(np.int32)
        return scipy.sparse.csr_array(arrays, (len(texts), len(self)))

    def encode(self, layout: Layout, parsed: Parsed) -> "scipy.sparse.csr_array":
        if getattr(parsed.sparse, "shape", None) != (shape := (len(parsed.numbers), len(self))):
            raise ValueError(f"expected a sparse matrix of shape {shape}")
        matrix = parsed.sparse
        matrix = matrix if matrix.has_sorted_indices else matrix.sorted_indices()
        values = matrix.data * self.weights[matrix.indices]
        rows = np.repeat(np.arange(shape[0]), np.diff(matrix.indptr))
        cells = rows * len(layout.listed) + self.columns[matrix.indices]
        texts = np.cumsum(np.diff(cells, prepend=0) > 0)
        values /= np.sqrt(np.bincount(texts, values**2).clip(1e-300))[texts]
        return scipy.sparse.csr_array((values, matrix.indices, matrix.indptr), shape)

    def narrowed(self, kept: np.ndarray) -> Self:
        each = self.columns[kept], self.hashes[kept], self.kinds[kept], self.weights[kept]
        return type(self)(*each, self.characters, self.symbols)


def _sample(counts: Mapping[str, int]) -> Mapping[str, int]:
    """Texts are chosen by their own checksums, so that the rows' order does not matter."""
    step = sum(map(len, counts)) // MOST_CHARACTERS + 1
    if step == 1:
        return counts
    return {t: n for t, n in counts.items() if zlib.crc32(t.encode(errors="replace")) % step == 0}


def _alphabet(columns: list[Mapping[str, int]]) -> dict[int, int]:
    """ASCII, the characters that enough rows have, and those letters' other cases and accents."""
    counts = Counter[str]()
    for texts in columns:
        own = Counter[str]()
        for text, n_rows in texts.items():
            if not text.isascii():
                own.update([*set(text)] * min(n_rows, FEWEST_ROWS))
        counts |= own
    common = [*map(chr, range(128)), *(c for c, n_rows in counts.items() if n_rows >= FEWEST_ROWS)]
    symbols = set(map(symbol_of, common)) - {0}
    forms = {*common, *"".join(c.upper() + c.lower() for c in common), *map(chr, range(LATIN_END))}
    return {ord(c): symbol for c in forms if (symbol := symbol_of(c)) in symbols}


def _as_table(characters: np.ndarray, symbols: np.ndarray) -> np.ndarray:
    table = np.zeros(characters[-1] + 2, np.int32)
    table[characters] = symbols
    return table


def _vocabulary(
    j: int, counts: Mapping[str, int], alphabet: np.ndarray, most: int
) -> tuple[np.ndarray, ...]:
    """The columns, hashes, kinds and weights of the commonest tokens that enough rows have."""
    n_rows = np.fromiter(counts.values(), float)
    n_words = sum(text.count(" ") + 1 for text in counts) / max(len(counts), 1)
    hashes, texts, kinds = tokens_of(list(counts), alphabet, n_words <= MOST_WORDS_FOR_PIECES)
    firsts = np.flatnonzero(np.diff(hashes, prepend=-1))
    frequencies = np.add.reduceat(n_rows[texts], firsts)
    kept = np.flatnonzero(frequencies >= FEWEST_ROWS)
    kept = np.sort(kept[np.argsort(-frequencies[kept], kind="stable")[:most]])
    weights = np.sqrt(1 + np.log(n_rows.sum() / frequencies[kept]))  # a mild inverse frequency
    return np.full(len(kept), j), hashes[firsts[kept]], kinds[firsts[kept]], weights


def _is_rising(
    values: np.ndarray, least: int, end: int, restarts: np.ndarray | bool = False
) -> bool:
    return bool(
        ((values >= least) & (values < end)).all() and ((np.diff(values) > 0) | restarts).all()
    )
