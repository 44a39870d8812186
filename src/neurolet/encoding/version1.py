"""The encoder of a version 1 model file, which was one table of features."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from neurolet.io.kinds import CATEGORY, DATE


def migrate(meta: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """What `Encoder.from_data` takes, which also checks it."""
    operations, sources, _, firsts, counts = arrays["feature_integers"]
    centres, scales, bends, periods = arrays["feature_reals"]
    used = [(c["kind"] == CATEGORY, j) for j, c in enumerate(meta["columns"]) if not c["reason"]]
    n_numbers = sum(not coded for coded, _ in used)
    positions = np.array([j for _, j in sorted(used)], np.int64)  # numbers, then categories
    columns = positions[sources + n_numbers * np.isin(operations, (3, 6))]
    by_operation = {
        "Scaled": {"centres": centres, "scales": scales, "bends": bends},
        "Periodic": {"periods": periods, "phases": centres},
        "MissingFlag": {},
        "OneHot": {"codes": firsts},
        "Product": {"others": columns[np.where(operations == 4, counts, 0)]},
        "Curve": {"centres": centres, "periods": periods, "counts": counts},
        "Embedding": {"counts": counts},
    }
    blocks = {
        name: {key: array[operations == i] for key, array in {"columns": columns, **own}.items()}
        for i, (name, own) in enumerate(by_operation.items())
    }
    blocks["Curve"]["knots"] = arrays["knots"]
    gains, bends = arrays["sparse_scaling"]
    blocks["SparseBag"] = {"columns": np.arange(len(gains)), "gains": gains, "bends": bends}
    in_utc = [  # version 1 counted every time on that clock
        c | {"spelling": c["spelling"] | {"zone": "UTC"}} if c["kind"] == DATE else c
        for c in meta["columns"]
    ]
    return {"named": meta["named"], "columns": in_utc, "blocks": blocks}
