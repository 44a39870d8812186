"""From the arguments of `fit` to a `Problem`."""

import math
import warnings
from typing import Any

import numpy as np
from scipy import sparse

from neurolet import checks
from neurolet.encoding.encoder import Encoder, Parsed, Summary
from neurolet.estimators.folds import NEVER, deal_folds, group_folds, last_rows
from neurolet.estimators.leaks import leaking_columns
from neurolet.estimators.recipe import Recipe
from neurolet.estimators.targets import Target

BINS_IN_ALL = 2400
LEAST_BINS = 16  # each step updates every knot, so wide tables get fewer


class DataWarning(UserWarning):
    """Something about the table that its owner should know."""


def time_limit(settings: dict[str, Any]) -> float:
    limit = settings["time_limit"]
    return math.inf if limit is None else checks.number("time_limit", limit, positive=True)


def left_out(encoder: Encoder) -> dict[str, str]:
    return {} if encoder.n_sparse else {c.name: c.reason for c in encoder.columns if c.reason}


def fit_encoder(
    summary: Summary, recipe: Recipe, settings: dict[str, Any], squash: bool = True
) -> Encoder:
    encoder = Encoder.from_summary(
        summary,
        bins=min(recipe.bins, max(LEAST_BINS, BINS_IN_ALL // max(1, len(summary.names)))),
        one_hot_limit=recipe.one_hot_limit,
        squash=squash,
        quadratic=settings["quadratic"],
    )
    check_columns(encoder, summary.n_rows)
    return encoder


def check_columns(encoder: Encoder, n_rows: int) -> None:
    """Refuse a table with nothing to learn from, and say which columns of text go unused."""
    reasons = left_out(encoder)
    if len(reasons) == encoder.n_columns:
        why = ", ".join(sorted(set(reasons.values())))
        raise ValueError(f"no column of X can be learned from ({why}), with n_samples={n_rows}")
    if said := [
        f"{name!r} ({why})" for name, why in reasons.items() if why in ("identifier", "free text")
    ]:
        warnings.warn(f"left out: {', '.join(said)}", DataWarning, 4)


def warn_of_leaks(encoder: Encoder, parsed: Parsed, target: Target, targets: np.ndarray) -> None:
    if names := leaking_columns(encoder, parsed, target, targets):
        warnings.warn(
            f"column {', '.join(map(repr, names))} alone gives the target away; "
            "drop it if it is not known at the time of prediction",
            DataWarning,
            3,
        )


def encode_targets(target: Target, y: Any, n_rows: int) -> np.ndarray:
    targets = target.encode(y)
    if len(targets) != n_rows:
        raise ValueError(f"X has {n_rows} rows, but y has {len(targets)}")
    return targets


def append_validation(
    encoder: Encoder,
    target: Target,
    parsed: Parsed,
    targets: np.ndarray,
    weights: np.ndarray | None,
    validation: Any,
) -> tuple[Parsed, np.ndarray, np.ndarray | None]:
    """Put the user's validation rows after the training rows."""
    if not isinstance(validation, tuple | list) or len(validation) not in (2, 3):
        raise ValueError("validation must be (X, y) or (X, y, sample_weight)")
    more = encoder.parse(validation[0])
    n_more = len(more.numbers)
    if weights is not None or len(validation) == 3:
        parts = [(weights, len(targets)), (validation[2] if len(validation) == 3 else None, n_more)]
        both = [np.ones(n) if part is None else checks.sample_weights(part, n) for part, n in parts]
        weights = np.concatenate([part / part.mean() for part in both])
    joined = Parsed(
        np.vstack([parsed.numbers, more.numbers]),
        np.vstack([parsed.codes, more.codes]),
        None if parsed.sparse is None else sparse.vstack([parsed.sparse, more.sparse], "csr"),
    )
    return joined, np.vstack([targets, encode_targets(target, validation[1], n_more)]), weights


def choose_folds(
    recipe: Recipe,
    target: Target,
    targets: np.ndarray,
    n_validation: int,
    groups: Any,
    time_ordered: bool,
    random: np.random.Generator,
) -> np.ndarray:
    n_rows = len(targets)
    fraction = recipe.validation_fraction
    if bool(n_validation) + (groups is not None) + bool(time_ordered) > 1:
        raise ValueError("give only one of validation, groups and time_ordered")
    if n_validation or time_ordered:
        return last_rows(n_rows, n_validation or int(fraction * n_rows))
    if fraction == 0:
        return np.full(n_rows, NEVER, np.int16)
    n_folds = int(np.clip(round(1 / fraction), 2, min(n_rows, 1000)))
    if groups is not None:
        return group_folds(groups, n_rows, n_folds, random)
    return deal_folds(target, targets, n_folds, random)
