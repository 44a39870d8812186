"""Parameters and labels as what JSON can hold, and back."""

import datetime
from collections.abc import Callable, Iterable
from dataclasses import fields
from decimal import Decimal
from typing import Any

import numpy as np

import neurolet

Data = dict[str, Any]  # nested dicts and lists of numbers, text and arrays

SETTINGS = ("Loss", "Adam", "SGD", "AdaptiveRate", "Rprop", "LBFGS", "LM", "Perceptron")
_MICROSECOND = datetime.timedelta(microseconds=1)
# Each type, before any that it is a kind of, with how it is written and read.
_SCALARS: dict[type, tuple[Callable, Callable]] = {
    bytes: (bytes.hex, bytes.fromhex),
    Decimal: (str, Decimal),
    datetime.datetime: (datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    datetime.date: (datetime.date.isoformat, datetime.date.fromisoformat),
    datetime.timedelta: (lambda span: span // _MICROSECOND, lambda count: count * _MICROSECOND),
}


def to_plain(value: Any) -> Any:
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return None
    if isinstance(value, np.dtype | type):
        return np.dtype(value).name
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, dict):  # JSON would turn class_weight's keys into text
        return {"items": [[to_plain(key), to_plain(item)] for key, item in value.items()]}
    if isinstance(value, tuple):
        return {"tuple": [to_plain(item) for item in value]}
    for kind in type(value).__mro__:
        if kind in _SCALARS:
            return {kind.__name__: _SCALARS[kind][0](value)}
        if kind.__name__ in SETTINGS:
            settings = {field.name: getattr(value, field.name) for field in fields(kind)}
            return {"class": kind.__name__, "fields": to_plain(settings)}
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [to_plain(item) for item in value]
    return value


def from_plain(value: Any) -> Any:
    if isinstance(value, list):
        return [from_plain(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "items" in value:
        return dict(from_plain(value["items"]))
    if "tuple" in value:
        return tuple(from_plain(value["tuple"]))
    for kind, (_, read) in _SCALARS.items():
        if kind.__name__ in value:
            return read(value[kind.__name__])
    if value["class"] not in SETTINGS:
        raise ValueError(f"{value['class']!r} is not one of neurolet's settings")
    return getattr(neurolet, value["class"])(**from_plain(value["fields"]))
