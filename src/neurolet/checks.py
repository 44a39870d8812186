"""Checks on arguments, with errors that name the argument and its value."""

import math
import sys
from collections.abc import Collection
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import DTypeLike


def whole(name: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def number(name: str, value: object, *, below: float = math.inf, positive: bool = False) -> float:
    """A real number from 0 (excluded if `positive`) up to `below`."""
    if not isinstance(value, Real) or not 0 <= float(value) < below or (positive and value == 0):
        lower = "above 0" if positive else "at least 0"
        upper = f" and below {below:g}" if below < math.inf else ""
        raise ValueError(f"{name} must be a number {lower}{upper}, not {value!r}")
    return float(value)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, Integral | np.bool_) or value not in (0, 1):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def precision(name: str, value: Any) -> str:
    """The name of a dtype that networks compute in."""
    with suppress(TypeError):
        value = np.dtype(value).name
    return one_of(name, value, ("float32", "float64"))


def refuse_masked(name: str, values: object) -> None:
    """`np.asarray` drops a mask, and would pass off what lies under it as data."""
    if type(values) is np.ndarray or "numpy.ma" not in sys.modules:
        return
    if isinstance(values, np.ma.MaskedArray):
        rows = np.atleast_1d(np.ma.getmask(values)).nonzero()[0].tolist()
    else:
        parts = enumerate(values if isinstance(values, list | tuple) else ())
        rows = [row for row, part in parts if np.ma.is_masked(part)]
    if rows:
        raise ValueError(f"{name} has a masked value in row {rows[0]}: fill it, or drop the row")


def finite(name: str, values: object, dtype: DTypeLike) -> np.ndarray:
    """`values` as a C-ordered array of finite numbers, copied only if it must be."""
    refuse_masked(name, values)
    with np.errstate(all="ignore"):
        try:
            array = np.asarray(values)
            if array.dtype.kind == "c":
                raise TypeError("some are complex")
            array = np.asarray(array, dtype, order="C")
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name} must hold only numbers: {error}") from error
        flat = array.ravel()
        for start in range(0, flat.size, 1 << 16):  # in parts, to keep the flags in the cache
            good = np.isfinite(flat[start : start + (1 << 16)])
            if not good.all():
                place = np.unravel_index(start + good.argmin(), array.shape or 1)
                where = ", ".join(
                    f"{a} {i}" for a, i in zip(("row", "column"), place, strict=False)
                )
                raise ValueError(
                    f"{name} has NaN, infinity or a value too large for {array.dtype} in {where}"
                )
    return array


def sample_weights(values: object, n_rows: int) -> np.ndarray:
    weights = finite("sample_weight", values, np.float64)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {n_rows} rows")
    if (weights < 0).any():
        raise ValueError(f"sample_weight is negative in row {(weights < 0).argmax()}")
    if not weights.any():
        raise ValueError("sample_weight is zero in every row")
    return weights


RandomState = int | np.random.Generator | np.random.RandomState | None


def generator(random_state: RandomState) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31, size=4))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return np.random.default_rng(random_state)
    return np.random.default_rng(whole("random_state", random_state, 0))
