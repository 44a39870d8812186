"""One table in many files, or in one too large for memory."""

import glob
import os
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeVar, Unpack

import polars as pl

from neurolet.files import PathLike
from neurolet.io.column import Column
from neurolet.io.reader import Options, TableFile

Paths = PathLike | Iterable[PathLike]
T = TypeVar("T")

CHUNK_BYTES = 2**24
_SUFFIXES = {".csv", ".tsv", ".txt", ".data", ".dat", ".parquet", ".parq", ".pq", ".xlsx"}


class Chunk(NamedTuple):
    frame: pl.DataFrame
    path: Path
    first_row: int  # within that file

    @contextmanager
    def in_errors(self) -> Iterator[None]:
        """Make an error in work on these rows say where they are."""
        try:
            yield
        except ValueError as error:
            offset = self.first_row and " row " in str(error)
            where = f", taking row {self.first_row} as row 0" if offset else ""
            raise ValueError(f"{self.path}{where}: {error}") from error


class TableFiles:
    """Files with the same columns, as one table. The options are those of `TableFile`.

    A column keeps the type and spelling that it had in the first file where it had a value.
    """

    def __init__(self, paths: Paths, **options: Unpack[Options]) -> None:
        given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        self.paths = [path for one in given for path in _expanded(Path(one).expanduser())]
        if not self.paths:
            raise ValueError("no files were given")
        self.options = options
        self.names: list[str] = []  # of the columns, once some rows have been read
        self.settled: dict[str, Column] = {}

    def read(self) -> pl.DataFrame:
        frames = [chunk.frame for chunk in self._chunks(whole=True)]
        return frames[0] if len(frames) == 1 else stacked(frames)

    def chunks(self) -> Iterator[Chunk]:
        """The rows in order, in bounded memory. The next chunk is read while this one is used."""
        return ahead(self._chunks(whole=False))

    def map(self, work: Callable[[pl.DataFrame], T]) -> Iterator[T]:
        for chunk in self.chunks():
            with chunk.in_errors():
                result = work(chunk.frame)
            yield result

    def size_in_memory(self) -> int:
        """A rough figure, in bytes, found without reading the rows."""
        return sum(map(_size_in_memory, self.paths))

    def __getstate__(self) -> dict[str, object]:
        """For another process, which may have another working folder."""
        paths = [path.absolute() for path in self.paths]
        return {name: v for name, v in vars(self).items() if name != "_first"} | {"paths": paths}

    @cached_property
    def _first(self) -> TableFile:
        return TableFile(self.paths[0], **self.options)  # kept, as a pipe can be read only once

    def _chunks(self, whole: bool) -> Iterator[Chunk]:
        for i, path in enumerate(self.paths):
            learned: Options = {"columns": list(self.settled.values()), "names": self.names}
            file = TableFile(path, **learned | self.options) if i else self._first
            first_row = 0
            small = len(self.paths) == 1 and (whole or _size_in_memory(path) < CHUNK_BYTES)
            size = CHUNK_BYTES * min(1 + file.width // 512, 16)  # each column has a cost a chunk
            for frame in [file.read()] if small else file.chunks(size):
                self._check_names(path, frame.columns)
                self.settled = file.settled | self.settled
                yield Chunk(frame, path, first_row)
                first_row += frame.height
        if not self.names:
            raise ValueError(f"{self.paths[0]}: it has no rows of data")

    def _check_names(self, path: Path, names: list[str]) -> None:
        self.names = self.names or names
        if odd := min(set(self.names) ^ set(names), default=None):
            what = f"adds {odd!r}" if odd in names else f"lacks the column {odd!r}"
            raise ValueError(f"{path} has other columns than the files before it: it {what}")


def ahead(items: Iterator[T]) -> Generator[T, None, None]:
    """The same items (none is None), each made on another thread while the last is in use."""
    with ThreadPoolExecutor(1, "neurolet-reader") as reader:
        coming = reader.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = reader.submit(next, items, None)
            yield item


def stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """One frame from chunks, in some of which a column may be empty and so have no true type."""
    typed = [
        frame.with_columns(pl.lit(None).alias(c.name) for c in frame if not c.count())
        for frame in frames
    ]
    return pl.concat(typed, how="diagonal_relaxed")


def _expanded(path: Path) -> list[Path]:
    """A folder's tables or a pattern's matches, in order of name."""
    if path.exists() and not path.is_dir():
        return [path]
    tables = (one for one in path.rglob("*") if _is_table(one.relative_to(path)))
    found = tables if path.is_dir() else map(Path, glob.glob(str(path), recursive=True))
    if not (files := sorted(one for one in found if one.is_file())):
        what = "CSV, TSV, Parquet or xlsx file in" if path.is_dir() else "file"
        raise FileNotFoundError(f"there is no {what} {path}")
    return files


def _is_table(path: Path) -> bool:
    """Spark and others leave hidden files and markers such as _SUCCESS beside the data."""
    hidden = any(part.startswith((".", "_", "~$")) for part in path.parts)
    return not hidden and any(suffix.lower() in _SUFFIXES for suffix in path.suffixes[-2:])


def _size_in_memory(path: Path) -> int:
    if not path.is_file():  # a pipe, which must not be opened before its time
        return 0
    with suppress(pl.exceptions.PolarsError, OSError):  # it is not Parquet
        stored = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        return 8 * stored.collect_schema().len() * stored.select(pl.len()).collect().item()
    packed = path.suffix.lower() in (".gz", ".bz2", ".xz", ".zip", ".zst")
    return path.stat().st_size * (8 if packed else 2)
