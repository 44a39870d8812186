"""Shuffling more rows than memory holds, by way of temporary files.

Each chunk is shuffled as it is written, so a block of the file is a random sample of one stretch
of the table. A window takes one block from each part of the file, and so looks like the whole table
even if that was sorted. The time is linear in the rows, and the memory constant.
"""

import pickle
import tempfile
import threading
import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from typing import IO, Generic, Self, TypeVar

import numpy as np

WINDOW_ROWS = 2**17
WINDOW_BYTES = 2**25
BLOCKS_IN_A_WINDOW = 512

Item = TypeVar("Item")


class Spool:
    """Rows of named arrays. Their files have no names, so they go even if the process is killed."""

    def __init__(self) -> None:
        self.n_rows = self._row_bytes = 0
        self._files: dict[str, IO[bytes]] = defaultdict(tempfile.TemporaryFile)
        self._lock = threading.Lock()  # jobs on one worker share a spool
        self._close = weakref.finalize(self, _close, self._files)
        self._rows: dict[str, np.ndarray] = {}  # one of each array, for its type and shape

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    def append(self, arrays: Mapping[str, np.ndarray], order: np.ndarray) -> None:
        """Write the rows `order` of the arrays."""
        self._rows = {name: array[:1].copy() for name, array in arrays.items()}
        self._row_bytes = sum(row.nbytes for row in self._rows.values())
        try:
            for name, array in arrays.items():
                self._files[name].write(_bytes_of(array.take(order, axis=0)))
                self._files[name].flush()
        except OSError as error:
            raise OSError(
                f"cannot keep the encoded rows in {tempfile.gettempdir()} ({error.strerror}); "
                f"set TMPDIR to a folder with {self._row_bytes} bytes free for each row"
            ) from error
        self.n_rows += len(order)

    @property
    def n_windows(self) -> int:
        return -(-self.n_rows // (self._block_rows * BLOCKS_IN_A_WINDOW))

    @property
    def _block_rows(self) -> int:
        rows = min(WINDOW_ROWS, WINDOW_BYTES // self._row_bytes)
        return max(1, rows // BLOCKS_IN_A_WINDOW)

    def deal(self, random: np.random.Generator) -> list[np.ndarray]:
        """The blocks of each window in one pass over all rows, dealt like cards."""
        n_blocks = -(-self.n_rows // self._block_rows)
        n_windows = self.n_windows
        rounds = np.arange(n_blocks + -n_blocks % n_windows).reshape(-1, n_windows)
        return [hand[hand < n_blocks] for hand in random.permuted(rounds, axis=1).T]

    def read(self, blocks: np.ndarray) -> dict[str, np.ndarray]:
        """The rows of some blocks, given in rising order: only the very last may be short."""
        step = self._block_rows
        arrays = {}
        n_rows = int(np.minimum(step, self.n_rows - blocks * step).sum())
        for name, row in self._rows.items():
            arrays[name] = np.empty((n_rows, *row.shape[1:]), row.dtype)
            file = self._files[name]
            buffer = _bytes_of(arrays[name])
            size = step * row.nbytes
            with self._lock:
                for i, block in enumerate(blocks.tolist() if size else ()):
                    file.seek(block * size)
                    file.readinto(buffer[i * size : (i + 1) * size])  # type: ignore[attr-defined]
        return arrays


class Shelf(Generic[Item]):
    """Items in a nameless temporary file of this process's own, to be read in order many times."""

    def __init__(self, items: Iterable[Item], stack: ExitStack) -> None:
        self._file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._count = 0
        for item in items:
            pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)
            self._count += 1

    def __iter__(self) -> Iterator[Item]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._count))


def _close(files: Mapping[str, IO[bytes]]) -> None:
    for file in files.values():
        with suppress(OSError):  # a full disk has been reported already
            file.close()


def _bytes_of(array: np.ndarray) -> memoryview:
    return array.reshape(-1).view(np.uint8).data
