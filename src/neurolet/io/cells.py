"""One column of any array or frame, in one of two plain forms: numbers, or indexed text."""

import math
import re
import sys
from collections import Counter
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from neurolet.io import forks
from neurolet.io.kinds import BOOLEAN, CATEGORY, DATE, EMPTY, NUMBER, Reading, Spelling, read_cells
from neurolet.io.spellings import EPOCH
from neurolet.io.zones import LOCAL, offsets_in

if TYPE_CHECKING:
    import pandas as pd

TEXT = "text"  # strings whose kind is still to be decided
_PRINTED = ("Interval", "Period", "UUID")  # types whose text is their level
_EXACT = 2**53  # floats hold every smaller integer
FEW_CELLS = 256  # Python indexes so few texts before polars has started


class Cells(NamedTuple):
    """`values` (rows,) are numbers (NaN if missing), or else index `texts` (-1 if missing)."""

    kind: str
    values: np.ndarray
    texts: list[str] | None = None
    zone: str = LOCAL  # of dates; with any other, their values are UTC seconds

    def indexed(self) -> tuple[list[str], np.ndarray]:
        """The distinct values as text, and each row's index among them."""
        if self.texts is not None:
            return self.texts, self.values
        distinct, index = np.unique(self.values, return_inverse=True)
        if self.kind == BOOLEAN:
            return ["" if x != x else str(bool(x)) for x in distinct.tolist()], index
        return [*map(level_of, distinct.tolist())], index

    def counts(self) -> dict[str, int]:
        """How often each text occurs; missing values count as ""."""
        texts, index = self.indexed()
        counts = Counter[str]()
        for text, total in zip(["", *texts], np.bincount(index + 1).tolist(), strict=False):
            counts[text] += total
        return +counts

    def numbers(self, name: str, kind: str, hint: Spelling, first_row: int = 0) -> Reading:
        """The column read as `kind`, and its spelling. Dates are on the clock of `hint`'s zone."""
        values, found = self.read(name, kind, hint, first_row)
        zone = found.zone if hint.zone in ("", LOCAL) else hint.zone
        shifted = kind == DATE and found.zone != LOCAL and zone != "UTC"
        return values + offsets_in(zone, values) if shifted else values, found

    def read(self, name: str, kind: str, hint: Spelling, start: int) -> Reading:
        """Likewise, but dates with a zone stay UTC seconds."""
        if self.kind == DATE and kind != DATE and (self.texts or not np.isnan(self.values).all()):
            raise ValueError(f"column {name!r} should hold {kind}s, but holds dates")
        if self.texts is None and (kind != DATE or self.kind == DATE):
            return self.values, hint._replace(zone=self.zone) if kind == DATE else hint
        texts, index = self.indexed()  # of numbers, only such as 20220411 read as dates
        values, found = read_cells(name, kind, texts, hint, lambda i: start + np.argmax(index == i))
        return np.append(values, np.nan)[index], found


def level_of(value: object) -> str:
    """A value as a category's level: 1, 1.0 and "1" agree, and a missing one is ""."""
    if isinstance(value, str):
        return str.__str__(value)
    if type(value).__name__ in _PRINTED:
        return str(value)
    if isinstance(value, bytes):
        text = value.decode(errors="surrogateescape")
        return text if text.isprintable() else value.hex()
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
    if isinstance(value, np.datetime64 | np.timedelta64):
        return scalar(value.astype(f"{value.dtype.char}8[us]").item())
    if isinstance(value, np.ndarray) and not value.ndim:
        return scalar(value.tolist())  # None if it is masked
    if isinstance(value, Real | Decimal | date) and value != value:
        return EMPTY, math.nan
    if isinstance(value, Real | Decimal | np.bool_):
        return BOOLEAN if isinstance(value, bool | np.bool_) else NUMBER, float(value)
    if isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        return DATE, (moment.replace(tzinfo=None) - EPOCH).total_seconds()
    if isinstance(value, time):
        return DATE, (datetime.combine(EPOCH, value, None) - EPOCH).total_seconds()
    if isinstance(value, timedelta):
        return NUMBER, value.total_seconds()
    kinds = "a string, a number, a boolean or a date"
    raise TypeError(f"each argument must be {kinds}, not {type(value).__name__}")


def cells_of(name: str, column: Iterable) -> Cells:
    """Take a NumPy array, a list, or a pandas, polars or Arrow column."""
    library = type(column).__module__.partition(".")[0]
    if isinstance(column, np.ndarray) and not (hasattr(column, "mask") and np.any(column.mask)):
        return _from_numpy(name, np.asarray(column))
    if library == "pyarrow" and (forks.inherited_polars or ":" in str(getattr(column, "type", ""))):
        return _from_objects(name, column.to_pylist())  # type: ignore[attr-defined]
    if library in ("pandas", "polars", "pyarrow"):
        return (_from_pandas if library == "pandas" else _from_polars)(name, column)
    return _from_objects(name, list(column))


def _from_numpy(name: str, values: np.ndarray) -> Cells:
    code = values.dtype.kind
    if values.ndim != 1:
        raise ValueError(f"column {name!r} should be 1-D, but has shape {values.shape}")
    if code == "c":
        raise ValueError(f"Complex data not supported, in column {name!r}")
    if code in "biuf":
        return Cells(BOOLEAN if code == "b" else NUMBER, values)
    if code in "Mm":
        spans = values.astype("M8[us]") - np.datetime64(0, "us") if code == "M" else values
        return Cells(DATE if code == "M" else NUMBER, spans / np.timedelta64(1, "s"))
    return _from_objects(name, values.tolist())


def _from_objects(name: str, values: list) -> Cells:
    types = set(map(type, values))
    if types == {str}:
        return _indexed(TEXT, values)
    if types <= {float, type(None)}:
        return Cells(NUMBER, np.array(values, np.float64))
    if types == {int} and max(map(abs, values)) < 2**63:
        return Cells(NUMBER, np.array(values, np.int64))
    kind = TEXT
    try:
        if not any(issubclass(one, str | bytes) or one.__name__ in _PRINTED for one in types):
            plain = types <= {int, float, type(None)}
            kinds, numbers = ([NUMBER], values) if plain else zip(*map(scalar, values), strict=True)
            found = set(kinds) - {EMPTY}
            kind = found.pop() if len(found) == 1 else TEXT if DATE in found else NUMBER
            floats = np.array(numbers, np.float64)
            # Text keeps what floats would lose: a time's zone, and the last digits of an integer.
            zoned = kind == DATE and any(getattr(value, "tzinfo", None) for value in values)
            if kind != TEXT and not zoned and not (abs(floats) >= _EXACT).any():
                return Cells(kind, floats)
        texts = [value if type(value) is str else level_of(value) for value in values]
    except TypeError as error:
        raise TypeError(f"column {name!r}: {error}") from None
    return _indexed(kind, texts)


def _indexed(kind: str, texts: list[str]) -> Cells:
    places = {text: i for i, text in enumerate(dict.fromkeys(texts))}
    return Cells(kind, np.fromiter(map(places.get, texts), np.int64, len(texts)), list(places))


def _from_pandas(name: str, column: "pd.Series") -> Cells:
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return _from_numpy(name, column.to_numpy())
    if dtype.kind in "iu" and not column.hasnans:  # nullable
        return Cells(NUMBER, column.to_numpy(dtype.type))
    if dtype.kind in "bf" or (dtype.kind in "iu" and not (column.abs() >= _EXACT).any()):
        floats = column.to_numpy(float, na_value=np.nan)
        return Cells(BOOLEAN if dtype.kind == "b" else NUMBER, floats)
    if re.fullmatch(r"UTC|[\w/]+/[-+\w]+", zone := str(getattr(dtype, "tz", None))):
        return _from_numpy(name, column.to_numpy("datetime64[us]"))._replace(zone=zone)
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
    if (floats := dtype.is_float()) or (dtype.is_integer() and dtype != pl.Int128):
        values = column.to_numpy()  # floats, if any integer is missing
        if floats or not (column.has_nulls() and (abs(values) >= _EXACT).any()):
            return Cells(NUMBER, values)
    if dtype.is_temporal():
        if dtype == pl.Time:
            return Cells(DATE, column.to_physical().to_numpy() / 1e9)
        zone = getattr(dtype, "time_zone", None) or LOCAL
        return _from_numpy(name, column.to_numpy())._replace(zone=zone)
    if dtype == pl.Boolean or dtype.is_decimal():
        return Cells(BOOLEAN if dtype == pl.Boolean else NUMBER, column.cast(float).to_numpy())
    if dtype not in (pl.String, pl.Categorical, pl.Enum):
        return _from_objects(name, column.to_list())
    kind = TEXT if dtype == pl.String else CATEGORY
    if forks.inherited_polars or len(column) < FEW_CELLS:
        return _indexed(kind, [text or "" for text in column.to_list()])
    text = column.cast(pl.String)
    distinct = text.drop_nulls().unique(maintain_order=True)
    index = text.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
    return Cells(kind, index, distinct.to_list())
