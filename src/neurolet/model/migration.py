"""Reading an estimator that was saved in format version 1. A network's data has not changed."""

from dataclasses import fields

from neurolet.encoding import version1
from neurolet.model.shrinkage import Shrinkage
from neurolet.plain_data import Data

_NO_SCHEMA: Data = {"columns": [], "targets": [], "spellings": {}}


def from_version_1(data: Data) -> Data:
    """The footprint and the folds are dropped, since both say something of each row's label."""
    metadata = dict(data["metadata"])
    schema = _taken_out(metadata, "file", set(_NO_SCHEMA))
    shrinkage = _taken_out(metadata, "shrinkage", {field.name for field in fields(Shrinkage)})
    members = zip(data["networks"], data["mixing"], data["histories"], strict=True)
    return {
        "encoder": version1.migrate(*data["encoder"]),
        "members": [
            {"network": network, "weight": float(weight), "history": history, "fold": None}
            for network, weight, history in members
        ],
        "head": data["target"] | {"kind": _head_kind(data["target"])},
        "parameters": data["settings"],
        "config": None,
        "schema": schema or _NO_SCHEMA,
        "diagnostics": {name: part for name, part in data["review"].items() if name != "footprint"},
        "digest": None,
        "shrinkage": shrinkage,
        "metadata": metadata,
    }


def _taken_out(metadata: Data, name: str, keys: set[str]) -> Data | None:
    """A note of ours, which version 1 kept among the user's."""
    is_ours = isinstance(metadata.get(name), dict) and set(metadata[name]) == keys
    return metadata.pop(name) if is_ours else None


def _head_kind(target: Data) -> str:
    if "labels" not in target:
        return "Regression"
    if target["multilabel"]:
        return "Multilabel"
    return "Binary" if len(target["labels"]) == 2 else "Multiclass"
