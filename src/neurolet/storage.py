"""Plain data in a file: safetensors for arrays, with JSON beside them. Reading runs no code."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from neurolet.files import PathLike, replacing

FORMAT_VERSION = 1


def write_data(kind: str, data: Any, path: PathLike) -> None:
    """Write nested dicts and lists of numbers, text and arrays."""
    arrays: dict[str, np.ndarray] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray) or value.dtype.kind not in "biuf":
            raise TypeError(f"cannot save {value!r}: only numbers, text, lists and dicts")
        arrays[name := str(len(arrays))] = np.asarray(value, order="C")
        return {"$array": name}

    text = json.dumps(data, default=set_aside)
    header = {"format": "neurolet", "version": str(FORMAT_VERSION), "kind": kind, "data": text}
    header["checksum"] = _checksum(text, arrays)
    with replacing(path) as draft:
        draft.write_bytes(safetensors.numpy.save(arrays, header))


def read_data(path: PathLike) -> tuple[str, Any]:
    """The kind and the data that `write_data` was given."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"there is no model file {path}")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = file.metadata() or {}
            _check_header(header, path)
            arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
        if header["checksum"] != _checksum(header["data"], arrays):
            raise ValueError(f"{path} is damaged: its contents do not match its checksum")
        data = json.loads(  # each array serves once, so a small file cannot ask for much memory
            header["data"], object_hook=lambda d: arrays.pop(d["$array"]) if "$array" in d else d
        )
        return header["kind"], data
    except (
        safetensors.SafetensorError,
        json.JSONDecodeError,
        KeyError,
        TypeError,
        AttributeError,
        RecursionError,
    ) as error:
        raise ValueError(
            f"{path} is not a neurolet model, or is cut short or damaged ({error})"
        ) from error


def _check_header(header: dict[str, str], path: PathLike) -> None:
    if header.get("format") != "neurolet" or not header.get("version", "").isdecimal():
        raise ValueError(f"{path} is a safetensors file, but not a neurolet model")
    if int(header["version"]) > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {header['version']}, from a newer neurolet; "
            f"this one reads up to version {FORMAT_VERSION}, so upgrade it"
        )


def _checksum(text: str, arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(text.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype}{array.shape}".encode())
        digest.update(array.ravel().view(np.uint8).data)
    return digest.hexdigest()
