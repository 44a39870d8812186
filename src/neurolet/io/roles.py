"""A table with its target in it: the columns' roles, and the task that the target suggests."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from neurolet.io.kinds import MISSING_WORDS

ColumnKey = str | int  # a name, or a number from 0
ColumnKeys = ColumnKey | Sequence[ColumnKey]

MOST_NUMBERED_CLASSES = 10


class Labelled(NamedTuple):
    """The rows that have a target, and how many had none."""

    X: pl.DataFrame
    y: pl.DataFrame
    weights: pl.Series | None
    groups: pl.Series | None
    skipped: int


@dataclass(frozen=True)
class Roles:
    """The columns that are not inputs."""

    targets: list[str]
    dropped: Sequence[str] = ()
    weight: str | None = None
    groups: str | None = None

    @classmethod
    def among(
        cls,
        names: list[str],
        target: ColumnKeys,
        drop: ColumnKeys = (),
        weight: ColumnKey | None = None,
        groups: ColumnKey | None = None,
    ) -> Self:
        roles = cls(
            find_columns(names, target, "target"),
            find_columns(names, drop, "drop"),
            None if weight is None else find_column(names, weight, "weight"),
            None if groups is None else find_column(names, groups, "groups"),
        )
        if not roles.targets:
            raise ValueError("target must name at least one column")
        if both := {*roles.dropped, roles.weight}.intersection(roles.targets):
            raise ValueError(f"{both.pop()!r} is the target, so it cannot be dropped or a weight")
        return roles

    def split(self, table: pl.DataFrame) -> Labelled:
        others = {*self.targets, *self.dropped, self.weight, self.groups}
        inputs = [name for name in table.columns if name not in others]
        if not inputs:
            raise ValueError("the table has no column left to learn from, besides the target")
        missing = pl.DataFrame([_missing(table[name]) for name in self.targets]).max_horizontal()
        kept = table.filter(~missing) if missing.any() else table
        weights, groups = (kept[name] if name else None for name in (self.weight, self.groups))
        return Labelled(kept[inputs], kept[self.targets], weights, groups, len(table) - len(kept))


def find_column(names: list[str], given: ColumnKey, role: str) -> str:
    text = str(given)
    if text in names:
        return text
    if text.removeprefix("-").isdecimal() and -len(names) <= int(text) < len(names):
        return names[int(text)]
    folded = {name.casefold(): name for name in names}
    close = difflib.get_close_matches(text.casefold(), folded, 1)
    some = ", ".join(map(repr, names[:12])) + ", ..." * (len(names) > 12)
    advice = f"did you mean {folded[close[0]]!r}?" if close else f"the columns are {some}"
    raise ValueError(f"{role} names {text!r}, but there is no such column; {advice}")


def find_columns(names: list[str], given: ColumnKeys, role: str) -> list[str]:
    """`given` is one column or several; "a,b" is two, unless a column has that name."""
    items = [given] if isinstance(given, str | int) else given
    parts = [part for i in items for part in ([i] if i in names else str(i).split(","))]
    return list(dict.fromkeys(find_column(names, part, role) for part in parts))


def as_y(columns: pl.DataFrame, task: str) -> np.ndarray:
    """Target columns as the `y` of `fit`."""
    for column in columns:
        if column.dtype.is_temporal() or column.dtype.is_nested():
            raise ValueError(f"the target {column.name!r} holds neither numbers nor classes")
        if task == "regression" and not is_numeric(column):
            raise ValueError(f"regression needs numbers, but {column.name!r} holds text")
    if task == "regression":
        columns = columns.cast(pl.Float64)
    if columns.width > 1:
        return columns.to_numpy()
    column = columns.to_series()
    if task == "classification" and (column.dtype.is_float() or column.dtype.is_decimal()):
        column = column.cast(pl.Float64)
        whole = column.is_finite().all() and (column == column.floor()).all()
        column = column.cast(pl.Int64 if whole else pl.String)
    return column.to_numpy()


def infer_task(y: pl.DataFrame, n_rows: int) -> str:
    """For `n_rows` rows of targets. `y` needs each value only once."""
    if y.width > 1:
        flags = (is_numeric(column) and set(column.unique()) <= {0, 1} for column in y)
        return "classification" if all(flags) else "regression"
    column = y.to_series()
    distinct = column.unique()
    if not is_numeric(column):
        if column.dtype.is_temporal() or len(distinct) <= max(20, n_rows / 2):
            return "classification"
        raise ValueError(
            f"the target {column.name!r} has {len(distinct):,} different texts in "
            f"{n_rows:,} rows; if they really are classes, add --task classification"
        )
    if len(distinct) > MOST_NUMBERED_CLASSES:
        return "regression"
    codes = all(float(value).is_integer() for value in distinct)
    repeated = len(distinct) == 2 or n_rows >= 5 * len(distinct)
    return "classification" if codes and repeated else "regression"


def is_numeric(column: pl.Series) -> bool:
    return column.dtype.is_numeric() or column.dtype == pl.Boolean


def _missing(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        return column.is_nan().fill_null(True)
    if column.dtype in (pl.Categorical, pl.Enum):  # the reader has already tidied plain text
        words = [word for word in MISSING_WORDS if word != "NA"]
        return column.cast(pl.String).is_in(words).fill_null(True)
    return column.is_null()
