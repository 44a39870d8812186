"""From a table with its target in it to an estimator: the columns' roles, and the task."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import polars as pl

from neurolet.estimators.base import NetEstimator
from neurolet.estimators.classifier import NetClassifier
from neurolet.estimators.predictor import Predictor
from neurolet.estimators.regressor import NetRegressor
from neurolet.io.kinds import GAP_WORDS
from neurolet.io.streaming import TableFiles

MOST_NUMBERED_CLASSES = 10


class Rows(NamedTuple):
    """The rows that have a target, and how many had none."""

    X: pl.DataFrame
    y: pl.DataFrame
    weights: Any
    groups: Any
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
        cls, names: list[str], target: Any, drop: Any = (), weight: Any = None, groups: Any = None
    ) -> Self:
        """Each column is given by its name or by its number from 0."""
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

    def split(self, table: pl.DataFrame) -> Rows:
        others = {*self.targets, *self.dropped, self.weight, self.groups}
        inputs = [name for name in table.columns if name not in others]
        if not inputs:
            raise ValueError("the table has no column left to learn from, besides the target")
        gaps = pl.DataFrame([_gaps(table[name]) for name in self.targets]).max_horizontal()
        kept = table.filter(~gaps) if gaps.any() else table
        weights, groups = (name and kept[name] for name in (self.weight, self.groups))
        return Rows(kept[inputs], kept[self.targets], weights, groups, len(table) - len(kept))

    def remember(self, model: NetEstimator, files: TableFiles) -> None:
        """Note in a fitted model what it needs to read later files as it read these."""
        spellings = {name: column.spelling for name, column in files.settled.items()}
        encoder = model.encoder_.with_spellings(spellings)
        model.predictor_ = Predictor(encoder, model.networks_, model.mixing_)
        model.metadata_["file"] = {
            "columns": files.names,
            "targets": self.targets,
            "spellings": {name: spellings[name] for name in self.targets if name in spellings},
        }


def marked_inputs(files: TableFiles, inputs: list[str]) -> list[str]:
    marked = files.options.get("categorical") or ()
    return [name for name in ([marked] if isinstance(marked, str) else marked) if name in inputs]


def find_column(names: list[str], given: str | int, role: str) -> str:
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


def find_columns(names: list[str], given: Any, role: str) -> list[str]:
    """`given` is one column or several; "a,b" is two, unless a column has that name."""
    items = [given] if isinstance(given, str | int) else given
    parts = [part for i in items for part in ([i] if i in names else str(i).split(","))]
    return list(dict.fromkeys(find_column(names, part, role) for part in parts))


def estimator_for(
    y: pl.DataFrame, n_rows: int, task: str | None, settings: dict[str, Any]
) -> NetEstimator:
    """The unfitted estimator for `n_rows` rows of targets. `y` needs each value only once."""
    if y.is_empty():
        raise ValueError(f"the target {y.columns[0]!r} has no value in any row")
    for column in y:
        if column.dtype.is_temporal() or column.dtype.is_nested():
            raise ValueError(f"the target {column.name!r} holds neither numbers nor classes")
    task = task or ("regression" if "loss" in settings else _task_of(y, n_rows))
    if task == "regression" and "class_weight" in settings:
        raise ValueError("--class-weight is for classification, but the task is regression")
    if task == "classification" and "loss" in settings:
        raise ValueError("--loss is for regression, but the task is classification")
    return NetRegressor(**settings) if task == "regression" else NetClassifier(**settings)


def answers(model: NetEstimator, y: pl.DataFrame) -> Any:
    """Target columns as the `y` of `fit`."""
    if not isinstance(model, NetClassifier):
        for column in y:
            if not column.dtype.is_numeric() and column.dtype != pl.Boolean:
                raise ValueError(f"regression needs numbers, but {column.name!r} holds text")
        y = y.cast(pl.Float64)
    if y.width > 1:
        return y.to_numpy()
    column = y.to_series()
    if isinstance(model, NetClassifier) and (column.dtype.is_float() or column.dtype.is_decimal()):
        column = column.cast(pl.Float64)
        whole = column.is_finite().all() and (column == column.floor()).all()
        column = column.cast(pl.Int64 if whole else pl.String)
    return column.to_numpy()


def _task_of(y: pl.DataFrame, n_rows: int) -> str:
    if y.width > 1:
        flags = (_is_numeric(c) and set(c.unique()) <= {0, 1} for c in y)
        return "classification" if all(flags) else "regression"
    column = y.to_series()
    distinct = column.unique()
    if not _is_numeric(column):
        if len(distinct) > max(20, n_rows / 2):
            raise ValueError(
                f"the target {column.name!r} has {len(distinct):,} different texts in "
                f"{n_rows:,} rows; if they really are classes, add --task classification"
            )
        return "classification"
    if len(distinct) > MOST_NUMBERED_CLASSES:
        return "regression"
    codes = all(float(value).is_integer() for value in distinct)
    repeated = len(distinct) == 2 or n_rows >= 5 * len(distinct)
    return "classification" if codes and repeated else "regression"


def _is_numeric(column: pl.Series) -> bool:
    return column.dtype.is_numeric() or column.dtype == pl.Boolean


def _gaps(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        return column.is_nan().fill_null(True)
    if column.dtype in (pl.Categorical, pl.Enum):  # the reader has already tidied plain text
        words = [word for word in GAP_WORDS if word != "NA"]
        return column.cast(pl.String).is_in(words).fill_null(True)
    return column.is_null()
