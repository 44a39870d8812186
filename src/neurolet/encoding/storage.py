"""A column as plain data, and the checks that make it safe to read back."""

import math
from dataclasses import fields
from typing import Any

from neurolet.io.column import Column
from neurolet.io.kinds import CATEGORY, KINDS, Spelling


def require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(f"the encoder is damaged: {problem}")


def column_data(column: Column) -> dict[str, object]:
    entry = {field.name: getattr(column, field.name) for field in fields(column)}
    spelling = column.spelling._asdict() | {"missing": list(column.spelling.missing)}
    return entry | {"levels": list(column.levels), "spelling": spelling}


def column_from_data(levels: Any, spelling: Any, **entry: Any) -> Column:
    missing = spelling["missing"]
    spelling = Spelling(**{**spelling, "missing": tuple(missing)})
    column = Column(levels=tuple(levels), spelling=spelling, **entry)
    texts = [column.name, spelling.decimal, spelling.date_order, spelling.unit, *missing, *levels]
    texts.append(spelling.zone)
    bounds = [bound for bound in (column.low, column.high) if bound is not None]
    require(
        isinstance(levels, list)
        and isinstance(missing, list)
        and all(isinstance(text, str) for text in texts)
        and len(set(levels)) == len(levels)
        and column.kind in KINDS
        and isinstance(column.reason, str | None)
        and isinstance(column.has_gaps, bool)
        and isinstance(column.has_words, bool)
        and all(map(math.isfinite, bounds))
        and (len(bounds) == 2 or column.kind == CATEGORY or not column.used),
        f"column {column.name!r} is not described properly",
    )
    return column
