"""Reading an estimator that was saved in format version 1. A network's data has not changed."""

from dataclasses import fields

import numpy as np

from neurolet import checks
from neurolet.encoding import version1
from neurolet.model import outcomes
from neurolet.model.marginals import SAMPLE_ROWS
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
        "diagnostics": _diagnostics(data["review"], data["target"]),
        "digest": None,
        "shrinkage": shrinkage,
        "metadata": metadata,
    }


def _diagnostics(review: Data, target: Data) -> Data:
    """The held-out counts were fine enough to describe single rows."""
    if "marginals" in review:
        n_rows = review.get("footprint", {}).get("n_rows", SAMPLE_ROWS)
        review = review | {"marginals": review["marginals"] | {"n_rows": n_rows, "predictions": []}}
    if "outcomes" not in review:
        return review
    old = review["outcomes"]
    first, second, third = checks.finite("the held-out counts", old["cells"], float)
    if "labels" not in target:
        tables = outcomes.pooled_numbers(first, second, third, third, outcomes.POOL)
    else:
        tables = {"odds": outcomes.pooled_odds(first, second, third, second + third, outcomes.POOL)}
    if _head_kind(target) == "Multiclass":
        n_classes = len(target["labels"])
        truth, said, weights = checks.finite("the held-out counts", old["confusion"], float)
        pairs = truth, np.minimum(said, n_classes - 1), weights, weights
        tables["confusion"] = outcomes.pooled_confusion(*pairs, n_classes, outcomes.POOL)
    return review | {"outcomes": old | {"tables": tables}}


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
