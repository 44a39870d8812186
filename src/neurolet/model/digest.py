"""Recognising the training table later, from a few bits that say nothing of any one row."""

from typing import NamedTuple

import numpy as np

from neurolet.encoding.encoder import Parsed
from neurolet.parallel import over_rows

SIZE = 2**24  # enough to tell tables apart, and too little to solve for their labels
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Digest(NamedTuple):
    """`contents` is the same for the rows in any order, and `order` is not."""

    n_rows: int = 0
    contents: int = 0
    order: int = 0

    def add(self, parsed: Parsed, targets: np.ndarray) -> "Digest":
        """The digest of the rows so far, followed by these."""
        hashes = _row_hashes(parsed, targets)
        n_rows = self.n_rows + len(hashes)
        placed = _all_scrambled(hashes + np.arange(self.n_rows, n_rows, dtype=np.uint64))
        contents = (self.contents + int(hashes.sum())) % SIZE
        return Digest(n_rows, contents, (self.order + int(placed.sum())) % SIZE)


def _row_hashes(parsed: Parsed, targets: np.ndarray) -> np.ndarray:
    """Values count as float32, so a trip through a text file changes none."""
    hashes = np.zeros(len(targets), np.uint64)

    def hash_rows(rows: slice) -> None:
        cells = np.hstack([parsed.numbers[rows], parsed.codes[rows], targets[rows]])
        hashes[rows] = _cell_hashes(cells, np.arange(cells.shape[1])).sum(axis=1)

    over_rows(hash_rows, len(hashes), parsed.numbers.shape[1] + parsed.codes.shape[1] + 1)
    if (matrix := parsed.sparse) is not None:
        sums = np.zeros(matrix.nnz + 1, np.uint64)
        np.cumsum(_cell_hashes(matrix.data, ~matrix.indices) * (matrix.data != 0), out=sums[1:])
        hashes += np.diff(sums[matrix.indptr])
    return _all_scrambled(hashes)


def _cell_hashes(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        single = values.astype(np.float32) + np.float32(0)  # the sum turns -0 into 0
    single[np.isnan(single)] = np.inf  # NaN has many spellings
    return _scrambled(single.view(np.uint32) + (columns.astype(np.uint64) << np.uint64(32)))


def _all_scrambled(bits: np.ndarray) -> np.ndarray:
    over_rows(lambda rows: np.copyto(bits[rows], _scrambled(bits[rows])), len(bits), 4)
    return bits


def _scrambled(bits: np.ndarray) -> np.ndarray:
    for _ in range(2):
        bits = (bits ^ (bits >> np.uint64(31))) * _GOLDEN
    return bits ^ (bits >> np.uint64(32))
