"""Writing a table, part by part, as CSV, TSV or Parquet."""

import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import polars as pl

from neurolet.cli.terminal import printable
from neurolet.files import replacing

# A sign alone, such as a grade of "-" or "++", is not run; nor is a signed amount.
_FORMULA = r"(?s)^\s*([=＝].|[+\-@＋－＠].*[\w(])|^[\t\r]"
_NUMBER = r"^\s*[-+][$€£¥₹]?[0-9.,'’ ]*[0-9][.,]?([eE][-+]?[0-9]+)?( ?[%$€£¥₹]| \p{L}+)?\s*$"


def write_frames(frames: Iterable[pl.DataFrame], path: Path | None) -> None:
    """To a file, which appears only when it is whole, or else to standard output."""
    if path is None:
        return _write_text(frames, sys.stdout.buffer, ",")
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xls", ".json", ".gz", ".zip"):
        raise ValueError(f"cannot write {suffix} files: name the output .csv, .tsv or .parquet")
    with replacing(path) as draft:
        if suffix == ".parquet":
            return _write_parquet(frames, draft)
        with open(draft, "wb") as file:
            _write_text(frames, file, "\t" if suffix == ".tsv" else ",")


def _write_text(frames: Iterable[pl.DataFrame], file: BinaryIO, separator: str) -> None:
    for i, frame in enumerate(frames):
        frame = frame.select(_inert(column) for column in frame.iter_columns())
        header = pl.DataFrame([[name] for name in _inert(pl.Series(frame.columns))], orient="col")
        for part in (frame,) if i else (header, frame):
            if file.isatty():
                part = part.with_columns(pl.col(pl.String).map_elements(printable, pl.String))
            file.write(part.write_csv(include_header=False, separator=separator).encode())
    file.flush()


def _inert(column: pl.Series) -> pl.Series:
    """An apostrophe before any text that a spreadsheet would run as a formula."""
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column
    text = column.cast(pl.String)
    risky = (text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)).fill_null(False)
    return ("'" + text).zip_with(risky, text).alias(column.name) if risky.any() else text


def _write_parquet(frames: Iterable[pl.DataFrame], path: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        parts = []
        for i, frame in enumerate(frames):
            frame.write_ipc(part := Path(folder, str(i)))
            parts.append(pl.scan_ipc(part, glob=False))
        with open(path, "wb") as file:
            pl.concat(parts, how="vertical_relaxed", parallel=False).sink_parquet(file)
