"""Recognising the training rows later, without keeping them."""

from typing import Any, Self

import numpy as np

from neurolet import checks
from neurolet.encoding.encoder import Parsed

SLOTS_FOR_A_ROW = 4
MOST_SLOTS = 2**15  # a long table marks only the rows that fall in these
SURE = 4  # standard errors
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Footprint:
    """Each training row marks one slot, chosen by its hash.

    A fifth of all strangers land on a marked slot too, so this says little about any one row,
    but much about a table. `total` is the sum of the hashes, and `chain` depends on their order.
    """

    def __init__(self, n_rows: int) -> None:
        self.n_rows = checks.whole("the number of training rows", n_rows)
        self.marks = np.zeros(min(SLOTS_FOR_A_ROW * n_rows, MOST_SLOTS), np.uint8)  # 2 is "several"
        self.n_marked = self.n_added = self.total = self.chain = 0

    def add(self, parsed: Parsed, targets: np.ndarray) -> Self:
        """The next rows of the training table."""
        hashes = _hashes(parsed, targets)
        slots = self._slots(hashes)
        counts = np.bincount(slots, minlength=len(self.marks))
        self.marks = np.minimum(self.marks + counts, 2).astype(np.uint8)
        self.total = (self.total + int(hashes.sum())) % 2**52
        self.chain = (self.chain + _chain(hashes, self.n_added)) % 2**52
        self.n_marked += len(slots)
        self.n_added += len(hashes)
        return self

    def in_order(self, parsed: Parsed, targets: np.ndarray) -> bool:
        """Whether this is the training table, row for row."""
        return _chain(_hashes(parsed, targets), 0) == self.chain

    def share_seen(self, parsed: Parsed, targets: np.ndarray) -> float:
        """About what share of these rows were trained on; 0 if chance could explain the matches."""
        hashes = _hashes(parsed, targets)
        if int(hashes.sum()) % 2**52 == self.total:
            return 1.0
        slots = self._slots(hashes)
        # A fresh row finds its slot marked as often as a training row found another in its own.
        chance = 1 - np.count_nonzero(self.marks == 1) / (self.n_marked + 1)
        if not len(slots):
            return 0.0
        excess = np.mean(self.marks[slots] > 0) - chance
        error = np.sqrt(chance * (1 - chance) * (1 / len(slots) + 2 / (self.n_marked + 1)))
        return float(excess / (1 - chance)) if excess > SURE * error else 0.0

    def rules_out(self, parsed: Parsed, targets: np.ndarray) -> bool:
        """Whether some of these rows were certainly not trained on."""
        return not self.marks[self._slots(_hashes(parsed, targets))].all()

    def _slots(self, hashes: np.ndarray) -> np.ndarray:
        slots = hashes % np.uint64(SLOTS_FOR_A_ROW * self.n_rows)
        return slots[slots < len(self.marks)].astype(np.intp)

    def to_data(self) -> dict[str, Any]:
        return {**vars(self), "marks": np.packbits([self.marks > 0, self.marks > 1])}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        footprint = cls(data["n_rows"])
        bits = np.unpackbits(data["marks"]).reshape(2, len(footprint.marks))
        footprint.marks = bits.sum(axis=0, dtype=np.uint8)
        for name in ("n_marked", "n_added", "total", "chain"):
            setattr(footprint, name, checks.whole(f"the footprint's {name}", data[name], 0))
        if not np.count_nonzero(bits) <= footprint.n_marked <= footprint.n_rows < 2**52:
            raise ValueError("the footprint's counts disagree")
        return footprint


def _hashes(parsed: Parsed, targets: np.ndarray) -> np.ndarray:
    """One for each row. Values count as float32, so a trip through a text file changes none."""
    hashes = np.zeros(len(targets), np.uint64)
    step = 2**16 // (parsed.numbers.shape[1] + parsed.codes.shape[1] + targets.shape[1]) + 1
    for start in range(0, len(hashes), step):
        rows = slice(start, start + step)
        cells = np.hstack([parsed.numbers[rows], parsed.codes[rows], targets[rows]])
        hashes[rows] = _cell_hashes(cells, np.arange(cells.shape[1])).sum(axis=1)
    if (matrix := parsed.sparse) is not None:
        sums = np.zeros(matrix.nnz + 1, np.uint64)
        np.cumsum(_cell_hashes(matrix.data, ~matrix.indices) * (matrix.data != 0), out=sums[1:])
        hashes += np.diff(sums[matrix.indptr])
    return _scrambled(hashes)


def _cell_hashes(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        single = values.astype(np.float32) + np.float32(0)  # the sum turns -0 into 0
    single[np.isnan(single)] = np.inf  # NaN has many spellings
    return _scrambled(single.view(np.uint32) + (columns.astype(np.uint64) << np.uint64(32)))


def _chain(hashes: np.ndarray, start: int) -> int:
    places = np.arange(start + 1, start + 1 + len(hashes), dtype=np.uint64)
    return int(_scrambled(hashes + places).sum()) % 2**52


def _scrambled(bits: np.ndarray) -> np.ndarray:
    for _ in range(2):
        bits = (bits ^ (bits >> np.uint64(31))) * _GOLDEN
    return bits ^ (bits >> np.uint64(32))
