"""One column of any array or frame, in one of two plain forms: numbers, or indexed text."""

import math
import sys
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from neurolet.io import forks
from neurolet.io.kinds import BOOLEAN, CATEGORY, DATE, EMPTY, NUMBER, Spelling, read_cells
from neurolet.io.spellings import EPOCH

if TYPE_CHECKING:
    import pandas as pd

TEXT = "text"  # strings whose kind is still to be decided
FEW_CELLS = 256  # Python indexes so few texts before polars has started


class Cells(NamedTuple):
    """`values` (rows,) are numbers (NaN if missing), or else index `texts` (-1 if missing)."""

    kind: str
    values: np.ndarray
    texts: list[str] | None = None

    def indexed(self) -> tuple[list[str], np.ndarray]:
        """The distinct values as text, and each row's index among them."""
        if self.texts is not None:
            return self.texts, self.values
        distinct, index = np.unique(self.values, return_inverse=True)
        if self.kind == BOOLEAN:
            return ["" if x != x else str(bool(x)) for x in distinct.tolist()], index
        return [level_of(value) for value in distinct.tolist()], index

    def counts(self) -> dict[str, int]:
        """How often each text occurs; missing values count as ""."""
        texts, index = self.indexed()
        counts = Counter[str]()
        for text, total in zip(["", *texts], np.bincount(index + 1).tolist(), strict=False):
            counts[text] += total
        return +counts

    def numbers(
        self, name: str, kind: str, hint: Spelling, first_row: int = 0
    ) -> tuple[np.ndarray, Spelling]:
        """The column read as `kind`, and the spelling that its text showed."""
        if self.texts is None:
            if self.kind == DATE and kind != DATE and not np.isnan(self.values).all():
                raise ValueError(f"column {name!r} should hold {kind}s, but holds dates")
            return self.values, hint
        values, spelling = read_cells(
            name, kind, self.texts, hint, lambda i: first_row + int(np.argmax(self.values == i))
        )
        return np.append(values, np.nan)[self.values], spelling


def level_of(value: object) -> str:
    """A value as a category's level: 1, 1.0 and "1" agree, and a missing one is ""."""
    if isinstance(value, str):
        return str.__str__(value)
    if type(value).__name__ in ("Interval", "Period"):  # of pandas
        return str(value)
    kind, number = scalar(value)
    if kind in (EMPTY, BOOLEAN):
        return "" if kind == EMPTY else str(bool(value))
    if kind == DATE or (isinstance(value, Integral) and not isinstance(value, np.timedelta64)):
        return str(value)
    return str(int(number)) if number.is_integer() else repr(number)


def scalar(value: object) -> tuple[str, float]:
    """The kind of a value that is not text, and the number that stands for it."""
    if value is None or value is getattr(sys.modules.get("pandas"), "NA", None):
        return EMPTY, math.nan
    if isinstance(value, Real | Decimal | date | np.generic) and value != value:
        return EMPTY, math.nan
    if isinstance(value, bool | np.bool_):
        return BOOLEAN, float(value)
    if isinstance(value, np.datetime64 | np.timedelta64):
        kind, values, _ = _from_numpy("", np.array([value]))
        return kind, float(values[0])
    if isinstance(value, Real | Decimal):
        return NUMBER, float(value)
    if isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        return DATE, (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    if isinstance(value, time):
        return DATE, (datetime.combine(EPOCH, value, None) - EPOCH).total_seconds()
    if isinstance(value, timedelta):
        return NUMBER, value.total_seconds()
    raise TypeError(
        f"each argument must be a string, a number, a boolean or a date, not {type(value).__name__}"
    )


def cells_of(name: str, column: Iterable) -> Cells:
    """Take a NumPy array, a list, or a pandas, polars or Arrow column."""
    library = type(column).__module__.partition(".")[0]
    if library == "pandas":
        return _from_pandas(name, column)
    if library == "polars" or (library == "pyarrow" and not forks.inherited_polars):
        return _from_polars(name, column)
    if isinstance(column, np.ndarray):
        return _from_numpy(name, column)
    return _from_objects(name, getattr(column, "to_pylist", lambda: list(column))())


def _from_numpy(name: str, values: np.ndarray) -> Cells:
    code = values.dtype.kind
    if values.ndim != 1:
        raise ValueError(f"column {name!r} should be 1-D, but has shape {values.shape}")
    if code == "c":
        raise ValueError(f"Complex data not supported, in column {name!r}")
    if code in "biuf":
        return Cells(BOOLEAN if code == "b" else NUMBER, values)
    if code == "M":
        since = values.astype("datetime64[us]") - np.datetime64(0, "us")
        return Cells(DATE, since / np.timedelta64(1, "s"))
    if code == "m":
        return Cells(NUMBER, values / np.timedelta64(1, "s"))
    return _from_objects(name, (np.char.decode(values) if code == "S" else values).tolist())


def _from_objects(name: str, values: list) -> Cells:
    types = set(map(type, values))
    if types == {int} and max(map(abs, values)) < 2**63:
        return Cells(NUMBER, np.array(values, np.int64))
    if types <= {int, float, type(None)}:
        return Cells(NUMBER, np.array(values, np.float64))
    try:
        if not any(issubclass(one, str) for one in types):
            kinds, numbers = zip(*map(scalar, values), strict=True)
            found = set(kinds) - {EMPTY}
            if len(found) == 1 or DATE not in found:
                return Cells(found.pop() if len(found) == 1 else NUMBER, np.array(numbers))
        texts = [value if type(value) is str else level_of(value) for value in values]
    except TypeError as error:
        raise TypeError(f"column {name!r}: {error}") from None
    places = {text: i for i, text in enumerate(dict.fromkeys(texts))}
    return Cells(TEXT, np.fromiter(map(places.get, texts), np.int64, len(texts)), list(places))


def _from_pandas(name: str, column: "pd.Series") -> Cells:
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return _from_numpy(name, column.to_numpy())
    if dtype.name != "category" and dtype.kind in "biuf":  # nullable
        exact = dtype.kind in "iu" and not column.hasnans
        values = column.to_numpy(dtype.type) if exact else column.to_numpy(float, na_value=np.nan)
        return Cells(BOOLEAN if dtype.kind == "b" else NUMBER, values)
    if getattr(dtype, "tz", None):
        return _from_numpy(name, column.to_numpy("datetime64[us]"))
    if dtype.name.startswith("period"):
        return _from_numpy(name, column.dt.to_timestamp().to_numpy())
    if dtype.name == "category" or dtype.type is str:
        index, distinct = column.factorize()
        texts = [level_of(value) for value in distinct.tolist()]
        return Cells(CATEGORY if dtype.name == "category" else TEXT, index, texts)
    return _from_objects(name, column.tolist())


def _from_polars(name: str, column: Iterable) -> Cells:
    import polars as pl

    column = column if isinstance(column, pl.Series) else pl.Series(column)
    dtype = column.dtype
    if dtype.is_integer() or dtype.is_float():
        return Cells(NUMBER, (column.cast(float) if dtype == pl.Int128 else column).to_numpy())
    if dtype in (pl.Boolean, pl.Null) or dtype.is_decimal():
        return Cells(BOOLEAN if dtype == pl.Boolean else NUMBER, column.cast(float).to_numpy())
    if dtype == pl.Time:
        return Cells(DATE, column.to_physical().to_numpy() / 1e9)
    if dtype.is_temporal():
        return _from_numpy(name, column.to_numpy())
    if dtype not in (pl.String, pl.Categorical, pl.Enum):
        return _from_objects(name, column.to_list())
    if forks.inherited_polars or (len(column) < FEW_CELLS and not column.has_nulls()):
        cells = _from_objects(name, column.to_list())
        return cells._replace(kind=CATEGORY) if dtype != pl.String and cells.texts else cells
    text = column.cast(pl.String)
    distinct = text.drop_nulls().unique(maintain_order=True)
    index = text.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
    return Cells(TEXT if dtype == pl.String else CATEGORY, index, distinct.to_list())
