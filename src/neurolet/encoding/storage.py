"""An encoder as JSON and plain arrays, and the checks that make one read back safe to run."""

import math
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from neurolet.encoding.features import CODE, CURVE, FEATURE, LEVEL, PRODUCT
from neurolet.io.column import Column
from neurolet.io.kinds import CATEGORY, KINDS, Spelling

Parts = tuple[list[Column], bool, np.ndarray, np.ndarray, np.ndarray]
_INTEGERS = ("operation", "source", "slot", "first", "count")
_REALS = ("centre", "scale", "bend", "period")


def reads_codes(features: np.ndarray) -> np.ndarray:
    return (features["operation"] == LEVEL) | (features["operation"] == CODE)


def pack(
    columns: list[Column],
    named: bool,
    features: np.ndarray,
    knots: np.ndarray,
    sparse_scaling: np.ndarray,
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    arrays = {
        "feature_integers": np.stack([features[name] for name in _INTEGERS]).astype(np.int64),
        "feature_reals": np.stack([features[name] for name in _REALS]),
        "knots": knots,
        "sparse_scaling": sparse_scaling,
    }
    return {"named": named, "columns": [_pack_column(column) for column in columns]}, arrays


def unpack(meta: Any, arrays: Mapping[str, np.ndarray]) -> Parts:
    try:
        columns = [_unpack_column(**entry) for entry in meta["columns"]]
        named = meta["named"]
        integers = _array(arrays, "feature_integers", np.int64, (len(_INTEGERS),))
        reals = _array(arrays, "feature_reals", np.float64, (len(_REALS),))
        knots = _array(arrays, "knots", np.float64, ())
        scaling = _array(arrays, "sparse_scaling", np.float64, (2,))
    except (KeyError, TypeError, OverflowError) as error:
        raise ValueError(f"the encoder is damaged: {type(error).__name__}: {error}") from None
    _require(isinstance(named, bool), "'named' is not true or false")
    _require(len({column.name for column in columns}) == len(columns), "two columns share a name")
    _require(bool(columns) != bool(scaling.size), "it needs either dense or sparse columns")
    _require(integers.shape[1] == reals.shape[1], "its feature arrays differ in length")
    _require(((integers >= 0) & (integers < 2**31)).all(), "a feature's index is out of range")
    _require((scaling >= 0).all() and (scaling[1] <= 1).all(), "a sparse scale is out of range")
    features = np.zeros(reals.shape[1], FEATURE)
    for name, values in zip(_INTEGERS + _REALS, [*integers, *reals], strict=True):
        features[name] = values
    _check_features(features, [column for column in columns if column.used])
    _check_curves(features[features["operation"] == CURVE], knots)
    return columns, named, features, knots, scaling


def _require(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(f"the encoder is damaged: {problem}")


def _array(arrays: Mapping[str, Any], name: str, dtype: type, leading: tuple) -> np.ndarray:
    array = np.array(arrays[name], order="C")
    fits = array.dtype == dtype and array.ndim > 0 and array.shape[:-1] == leading
    _require(fits and np.isfinite(array).all(), f"{name} has the wrong type, shape or values")
    return array


def _pack_column(column: Column) -> dict[str, Any]:
    entry = {field.name: getattr(column, field.name) for field in fields(column)}
    spelling = column.spelling._asdict() | {"missing": list(column.spelling.missing)}
    return entry | {"levels": list(column.levels), "spelling": spelling}


def _unpack_column(levels: Any, spelling: Any, **entry: Any) -> Column:
    missing = spelling["missing"]
    spelling = Spelling(**{**spelling, "missing": tuple(missing)})
    column = Column(levels=tuple(levels), spelling=spelling, **entry)
    texts = [column.name, spelling.decimal, spelling.date_order, spelling.unit, *missing, *levels]
    bounds = [bound for bound in (column.low, column.high) if bound is not None]
    _require(
        isinstance(levels, list)
        and isinstance(missing, list)
        and all(isinstance(text, str) for text in texts)
        and len(set(levels)) == len(levels)
        and column.kind in KINDS
        and isinstance(column.reason, str | None)
        and isinstance(column.has_gaps, bool)
        and all(map(math.isfinite, bounds))
        and (len(bounds) == 2 or column.kind == CATEGORY or not column.used),
        f"column {column.name!r} is not described properly",
    )
    return column


def _check_features(features: np.ndarray, used: list[Column]) -> None:
    operations = features["operation"]
    sources = features["source"]
    _require((operations <= CODE).all(), "a feature has an unknown operation")
    n_codes = np.array([len(c.levels) + 1 for c in used if c.kind == CATEGORY], np.int64)
    limits = np.where(reads_codes(features), len(n_codes), len(used) - len(n_codes))
    _require((sources < limits).all(), "a feature reads a column that is not there")
    for output in (operations < CURVE, operations == CURVE, operations == CODE):
        slots = features["slot"][output]
        _require((slots == np.arange(len(slots))).all(), "its features are out of order")
    levels = features[operations == LEVEL]
    codes = features[operations == CODE]
    _require(
        (levels["first"] < n_codes[levels["source"]]).all()
        and (codes["count"] == n_codes[codes["source"]]).all(),
        "a feature disagrees with its column's levels",
    )
    products = features[operations == PRODUCT]
    _require(
        (np.maximum(products["first"], products["count"]) < products["slot"]).all(),
        "a product reads a feature that comes after it",
    )
    bends = features["bend"]
    periods = features["period"]
    sound = (features["scale"] > 0) & (bends >= 0) & (bends <= 1) & (periods >= 0)
    _require(sound.all(), "a feature's scale, bend or period is out of range")


def _check_curves(curves: np.ndarray, knots: np.ndarray) -> None:
    counts = curves["count"].astype(np.int64)
    ends = np.cumsum(counts)
    _require(
        (counts >= 2).all()
        and counts.sum() == len(knots)
        and (curves["first"] == ends - counts).all(),
        "its curves disagree with its knots",
    )
    _require(np.delete(knots[1:] > knots[:-1], ends[:-1] - 1).all(), "a curve's knots do not rise")
