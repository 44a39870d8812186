"""The model file, in the format of `neurolet.storage`. Loading runs no code."""

from typing import Any

import neurolet
from neurolet.files import PathLike
from neurolet.storage import read_data, write_data

KINDS = ("Network", "NetClassifier", "NetRegressor")


def save(model: Any, path: PathLike) -> None:
    """Write a `Network` or a fitted estimator. If writing fails, an older file stays whole."""
    kind = next((base.__name__ for base in type(model).__mro__ if base.__name__ in KINDS), None)
    if kind is None:
        raise TypeError(
            f"save takes a {', '.join(KINDS)} and then a path, not {type(model).__name__}"
        )
    write_data(kind, model.to_data(), path)


def load(path: PathLike) -> Any:
    """Read what `save` wrote."""
    kind, data = read_data(path)
    if kind not in KINDS:
        raise ValueError(f"{path} holds a {kind!r}, not a model")
    try:
        return getattr(neurolet, kind).from_data(data)
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
        raise ValueError(f"{path} is inconsistent: {type(error).__name__}: {error}") from error
