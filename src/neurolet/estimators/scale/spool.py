"""Shuffling more rows than memory holds, by way of a temporary file.

Each chunk is shuffled as it is written, so a block of the file is a random sample of one stretch
of the table. A window takes one block from each part of the file, and so looks like the whole table
even if that was sorted. The time is linear in the rows, and the memory constant.
"""

import tempfile
from collections.abc import Mapping
from typing import Self

import numpy as np

WINDOW_ROWS = 2**17
WINDOW_BYTES = 2**25
BLOCKS_IN_A_WINDOW = 512


class Spool:
    """Rows of named arrays. The file has no name, so it goes even if the process is killed."""

    def __init__(self) -> None:
        self.n_rows = 0
        self._record = np.dtype([])

    def __enter__(self) -> Self:
        self._file = tempfile.TemporaryFile(prefix="neurolet-")
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def append(self, arrays: Mapping[str, np.ndarray], order: np.ndarray) -> None:
        """Write the rows `order` of the arrays."""
        self._record = np.dtype([(name, a.dtype, a.shape[1:]) for name, a in arrays.items()], True)
        records = np.empty(len(next(iter(arrays.values()))), self._record)
        for name, array in arrays.items():
            records[name] = array
        rows = records.view(np.uint8).reshape(len(records), self._record.itemsize)
        try:
            self._file.write(rows.take(order, axis=0).data)
            self._file.flush()
        except OSError as error:
            raise OSError(
                f"cannot keep the encoded rows in {tempfile.gettempdir()} ({error.strerror}); "
                f"set TMPDIR to a folder with {self._record.itemsize} bytes free for each row"
            ) from error
        self.n_rows += len(order)

    @property
    def n_windows(self) -> int:
        return -(-self.n_rows // (self._block_rows * BLOCKS_IN_A_WINDOW))

    @property
    def _block_rows(self) -> int:
        rows = min(WINDOW_ROWS, WINDOW_BYTES // self._record.itemsize)
        return max(1, rows // BLOCKS_IN_A_WINDOW)

    def deal(self, random: np.random.Generator) -> list[np.ndarray]:
        """The blocks of each window in one pass over all rows, dealt like cards."""
        n_blocks, n_windows = -(-self.n_rows // self._block_rows), self.n_windows
        rounds = np.arange(n_blocks + -n_blocks % n_windows).reshape(-1, n_windows)
        return [hand[hand < n_blocks] for hand in random.permuted(rounds, axis=1).T]

    def read(self, blocks: np.ndarray) -> dict[str, np.ndarray]:
        size, filled = self._block_rows * self._record.itemsize, 0
        buffer = np.empty(len(blocks) * size, np.uint8)
        for block in blocks.tolist():
            self._file.seek(block * size)
            filled += self._file.readinto(buffer.data[filled : filled + size])
        records = buffer[:filled].view(self._record)
        return {name: np.ascontiguousarray(records[name]) for name in self._record.names or ()}
