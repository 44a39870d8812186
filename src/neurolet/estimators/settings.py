"""An estimator's parameters as plain data, and back."""

from dataclasses import is_dataclass
from typing import Any

import numpy as np

import neurolet


def to_plain(value: Any) -> Any:
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return None
    if isinstance(value, np.dtype | type):
        return np.dtype(value).name
    if isinstance(value, dict):  # JSON would turn class_weight's keys into text
        return {"items": [[key, to_plain(item)] for key, item in value.items()]}
    if isinstance(value, tuple):
        return {"tuple": [to_plain(item) for item in value]}
    if is_dataclass(value):
        return {"class": type(value).__name__, "fields": to_plain(vars(value))}
    if hasattr(value, "__iter__") and not isinstance(value, str):
        return [to_plain(item) for item in value]
    return value


def from_plain(value: Any) -> Any:
    if isinstance(value, list):
        return [from_plain(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "items" in value:
        return {key: from_plain(item) for key, item in value["items"]}
    if "tuple" in value:
        return tuple(from_plain(value["tuple"]))
    kind: Any = getattr(neurolet, value["class"]) if value["class"] in dir(neurolet) else None
    if not is_dataclass(kind) or not isinstance(kind, type):
        raise ValueError(f"{value['class']!r} is not one of neurolet's settings")
    return kind(**from_plain(value["fields"]))
