"""Plain data in a file: safetensors for arrays, with JSON among them. Reading runs no code."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from neurolet.files import PathLike, replacing
from neurolet.plain_data import Data

FORMAT_VERSION = 2
Arrays = dict[str, np.ndarray]
_SYMPTOMS = (
    json.JSONDecodeError,
    UnicodeError,
    KeyError,
    TypeError,
    AttributeError,
    RecursionError,
)


class Contents(NamedTuple):
    kind: str
    data: Data
    version: int = FORMAT_VERSION


def write_data(
    kind: str, data: Data, path: PathLike, check: Callable[[Contents], object] | None = None
) -> None:
    """`check` is given what a reader will find, before anything is written."""
    marker = "$array"
    text, arrays = _split(data, marker)
    while text.count(f'"{marker}"') > len(arrays):  # the user's own data holds that key
        marker += "_"
        text, arrays = _split(data, marker)
    if check:
        check(Contents(kind, _joined(text, dict(arrays), marker)))
    header = {"format": "neurolet", "version": str(FORMAT_VERSION), "kind": kind, "marker": marker}
    header["checksum"] = _checksum(text, arrays)
    arrays["data"] = np.frombuffer(text.encode(), np.uint8)  # the header may hold only 100 MB
    with replacing(path) as draft:
        draft.write_bytes(safetensors.numpy.save(arrays, header))


def read_data(path: PathLike) -> Contents:
    if not Path(path).is_file():
        raise FileNotFoundError(f"there is no model file {path}")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = file.metadata() or {}
            version = _version(header, path)
            arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
        text = header["data"] if version == 1 else arrays.pop("data").tobytes().decode()
        if header["checksum"] != _checksum(text, arrays):
            raise ValueError(f"{path} is damaged: its contents do not match its checksum")
        marker = "$array" if version == 1 else header["marker"]
        return Contents(header["kind"], _joined(text, arrays, marker), version)
    except (safetensors.SafetensorError, *_SYMPTOMS) as error:
        message = f"{path} is not a neurolet model, or is cut short or damaged ({error})"
        raise ValueError(message) from error


def _split(data: Data, marker: str) -> tuple[str, Arrays]:
    """JSON in which {marker: NAME} stands for each array, and the arrays by name."""
    arrays: Arrays = {}

    def set_aside(value: object) -> object:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray) or value.dtype.kind not in "biuf":
            raise TypeError(f"cannot save {value!r}: only numbers, text, lists and dicts")
        name = str(len(arrays))
        arrays[name] = np.asarray(value, value.dtype.newbyteorder("="), order="C")
        return {marker: name}

    return json.dumps(data, default=set_aside), arrays


def _joined(text: str, arrays: Arrays, marker: str) -> Data:
    """Each array serves once, so a small file cannot ask for much memory."""
    return json.loads(text, object_hook=lambda d: arrays.pop(d[marker]) if marker in d else d)


def _version(header: dict[str, str], path: PathLike) -> int:
    if header.get("format") != "neurolet" or not header.get("version", "").isdecimal():
        raise ValueError(f"{path} is a safetensors file, but not a neurolet model")
    if (version := int(header["version"])) > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, from a newer neurolet; "
            f"this one reads up to version {FORMAT_VERSION}, so upgrade it"
        )
    return version


def _checksum(text: str, arrays: Arrays) -> str:
    digest = hashlib.sha256(text.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype}{array.shape}".encode())
        digest.update(array.ravel().view(np.uint8).data)
    return digest.hexdigest()
