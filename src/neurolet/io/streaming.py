"""One table in a file, in many, or in one too large for memory."""

import copy
import glob
import os
import re
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Self, TypeVar, Unpack
from urllib.parse import unquote

import polars as pl

from neurolet.files import PathLike
from neurolet.io.column import Column
from neurolet.io.inference import VERBATIM, Requests
from neurolet.io.parquet import scan_parquet
from neurolet.io.plan import ReadPlan
from neurolet.io.reader import Options, TableFile

Paths = PathLike | Iterable[PathLike]
T = TypeVar("T")

CHUNK_BYTES = 2**24
_TABLE = re.compile(r"(?i)\.([ct]sv|txt|data?|parq(uet)?|pq|xlsx|arff|jsonl|ndjson|(lib)?svm)")


def read_table(path: Paths, **options: Unpack[Options]) -> pl.DataFrame:
    """Read text, Parquet, a workbook, ARFF, JSON records, libsvm or FANN's training data.

    The format, encoding, separator, header and each column's type are worked out from the
    contents. What stays ambiguous is a ValueError that names the option which settles it.

    Args:
        path: A file, which may be compressed; or several, a folder or a glob, as one table.
        decimal: "." or ",", for numbers such as 1,234.
        date_order: "dmy", "mdy" or "ymd", for dates such as 03/04/2024.
        missing: Words or numbers that mean a missing value, besides blanks, NA, ? and the like.
        categorical: Names of columns to take as categories, whatever their cells look like.
        header: Whether a row names the columns. Without one, they are "0", "1" and so on.
        header_rows: How many rows the header and its units take.
        separator: A character, "tab", or "space" for aligned columns.
        encoding: The name of one that Python knows.
        sheet: A workbook's sheet, by name or by number from 0.
        every_row: Keep rows whose cells are all empty, as `neurolet predict` does.
        columns: A model's columns, to read each with the type and spelling that it learned.
        names: The columns of that model's training file, for a file without a header.
        target: The one of `names` that such a file may lack.

    Returns:
        A polars DataFrame of shape (rows, columns).
    """
    return TableFiles(path, **options).read()


def read_plan(path: PathLike, **options: Unpack[Options]) -> ReadPlan:
    """Read a file, and say what was found and which lines were skipped.

    Args:
        path: The file.
        options: Those of `read_table`.

    Returns:
        The plan, which prints as a summary.
    """
    (file := TableFile(path, True, **options)).read()
    return file.plan


class Chunk(NamedTuple):
    frame: pl.DataFrame
    path: Path
    first_row: int  # within that file
    verbatim: pl.DataFrame  # the cells of `Requests.verbatim`, as the file has them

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
        self.plans: dict[Path, ReadPlan] = {}
        self.requests = Requests()
        self._place = 0, len(self.paths)  # of the first of these files among all, and their number
        self._first: TableFile | None = None  # kept, as a pipe can be read only once
        # A folder such as region=north is a column if it varies, or if the model has it.
        folders = {pair for path in self.paths for pair in _folders(path)}
        known = {column.name for column in options.get("columns", ())}
        self._keys = known | {key for key, n in Counter(key for key, _ in folders).items() if n > 1}

    def first(self, whole: bool = False) -> TableFile:
        self._first = self._first or self._open(self.paths[0], whole, {})
        return self._first

    def read(self) -> pl.DataFrame:
        frames = [chunk.frame for chunk in self.all_chunks(whole=True)]
        return frames[0] if len(frames) == 1 else stacked(frames)

    def chunks(self) -> Iterator[Chunk]:
        """The rows in order, in bounded memory. The next chunk is read while this one is used."""
        return ahead(self.all_chunks(whole=False))

    def map(self, work: Callable[[pl.DataFrame], T]) -> Iterator[T]:
        for chunk in self.chunks():
            with chunk.in_errors():
                result = work(chunk.frame)
            yield result

    def part(self, numbers: range) -> Self:
        """Some of the files, which are read with what has been learned so far."""
        part = object.__new__(type(self))
        vars(part).update(vars(self), plans={}, _place=(numbers.start, len(self.paths)))
        part.requests = copy.copy(self.requests)
        part.paths = self.paths[numbers.start : numbers.stop]
        return part

    def learn_from(self, part: Self) -> None:
        self.names = part.names
        self.settled = part.settled | self.settled
        self.plans.update(zip(self.paths[part._place[0] :], part.plans.values(), strict=False))
        self.requests.labels = part.requests.labels | self.requests.labels

    def size_in_memory(self) -> int:
        """A rough figure, in bytes, found without reading the rows."""
        return sum(map(_size_in_memory, self.paths))

    def __getstate__(self) -> dict[str, object]:
        """For another process, which may have another working folder."""
        return vars(self) | {"_first": None, "paths": [path.absolute() for path in self.paths]}

    def all_chunks(self, whole: bool) -> Iterator[Chunk]:
        for i, path in enumerate(self.paths, self._place[0]):
            learned: Options = {"columns": list(self.settled.values()), "names": self.names}
            file = self._open(path, False, learned) if i else self.first(whole)
            self.plans[path] = file.plan
            small = self._place[1] == 1 and (whole or _size_in_memory(path) < CHUNK_BYTES)
            size = CHUNK_BYTES * min(1 + len(file.names) // 512, 16)  # a column costs in each chunk
            for frame in [file.read()] if small else file.chunks(size):
                copied = self.requests.verbatim
                cells = pl.DataFrame({n: frame.drop_in_place(VERBATIM + n) for n in copied})
                self.names = self.names or frame.columns
                if odd := min({*self.names} ^ {*frame.columns}, default=None):
                    what = f"adds {odd!r}" if odd in frame else f"lacks the column {odd!r}"
                    raise ValueError(f"{path} has other columns than earlier files: it {what}")
                self.settled = file.plan.columns | self.settled
                yield Chunk(frame, path, file.plan.n_rows - frame.height, cells)
        if not self.names and self._place[0] + len(self.paths) == self._place[1]:
            raise ValueError(f"{self.paths[0]}: it has no rows of data")

    def _open(self, path: Path, whole: bool, learned: Options) -> TableFile:
        partition = [pair for pair in _folders(path) if pair[0] in self._keys]
        return TableFile(
            path, whole, partition, **learned | self.options | {"requests": self.requests}
        )


def ahead(items: Iterator[T]) -> Generator[T, None, None]:
    """The same items (none is None), each made on another thread while the last is in use."""
    with ThreadPoolExecutor(1, "neurolet-reader") as reader:
        coming = reader.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = reader.submit(next, items, None)
            yield item


def stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """One frame from chunks, in some of which a column may be empty and so have no true type."""
    typed = (f.with_columns(pl.lit(None).alias(c.name) for c in f if not c.count()) for f in frames)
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


def _folders(path: Path) -> list[tuple[str, str]]:
    pairs = (unquote(part).split("=", 1) for part in path.parent.parts if "=" in part)
    return [(key, value.replace("__HIVE_DEFAULT_PARTITION__", "")) for key, value in pairs]


def _is_table(path: Path) -> bool:
    """Spark and others leave hidden files and markers such as _SUCCESS beside the data."""
    hidden = any(part.startswith((".", "_", "~$")) for part in path.parts)
    return not hidden and any(map(_TABLE.fullmatch, path.suffixes[-2:]))


def _size_in_memory(path: Path) -> int:
    if not path.is_file():  # a pipe, which must not be opened before its time
        return 0
    with suppress(pl.exceptions.PolarsError, OSError):  # it is not Parquet
        stored = scan_parquet(path)[0]
        return 8 * stored.collect_schema().len() * stored.select(pl.len()).collect().item()
    packed = path.suffix.lower() in (".gz", ".bz2", ".xz", ".zip", ".zst")
    return path.stat().st_size * (8 if packed else 2)
