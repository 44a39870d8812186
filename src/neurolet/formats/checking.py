"""Rows to try an exported model on, and how closely it must agree."""

import copy
from dataclasses import replace

import numpy as np

from neurolet.encoding.features import CODE, CURVE, SCALED
from neurolet.estimators.targets import Classes, Numbers
from neurolet.formats.description import Answers, Description, Rows
from neurolet.io.kinds import BOOLEAN

TOLERANCE = 1e-4
MOST_CELLS = 4_000_000


class ExportError(ValueError):
    """The exported model could not be built, or does not predict what the model does."""


def affordable(description: Description, n_rows: int) -> int:
    """Fewer rows of a very wide table."""
    return int(np.clip(MOST_CELLS // (description.count(codes=False) + 1), 16, n_rows))


def made_up_rows(description: Description, n_rows: int = 256) -> Rows:
    """Rows over the inputs' ranges and beyond, with gaps and unseen categories."""
    random = np.random.default_rng(0)
    n_rows = affordable(description, n_rows)
    n_numbers = description.count(codes=False)
    scaled = description.select(SCALED)
    numbers = np.zeros((n_rows, n_numbers))
    spread = random.normal(size=(n_rows, len(scaled))) * random.choice([0.5, 1, 3], (n_rows, 1))
    spread *= random.random(spread.shape) < 200 / max(len(scaled), 1)  # wide tables are sparse
    numbers[:, scaled["source"]] = scaled["centre"] + np.minimum(scaled["scale"], 1e200) * spread
    for source, first, count in description.select(CURVE)[["source", "first", "count"]].tolist():
        if source < n_numbers:
            knots = description.knots[first : first + count]
            inside = np.interp(random.uniform(-1, count, n_rows), np.arange(count), knots)
            rows = description.target is None or random.random(n_rows) < 0.7
            np.copyto(numbers[:, source], inside, where=rows)
    for item, place in description.places(codes=False):
        if item.kind == BOOLEAN:
            numbers[:, place] = random.integers(2, size=n_rows)
    if description.target is None:
        numbers = numbers.astype(description.dtype).astype(float)
        limits = description.select(CODE)["count"].tolist()
    else:
        numbers[random.random(numbers.shape) < 0.05] = np.nan
        limits = [
            len(item.column.levels) + 1 for item, _ in description.places(True) if item.column
        ]
    return Rows(numbers, random.integers(limits, size=(n_rows, len(limits))).astype(np.int32))


def yardstick(description: Description, values: np.ndarray) -> np.ndarray:
    """What differences are relative to: 1 for probabilities, else the outputs' spread.

    A prediction further than that from the centre has fewer digits, and is its own yardstick.
    """
    target = description.target
    if isinstance(target, Numbers):
        return np.maximum(target.scale, abs(values - target.centre))
    if description.output in ("linear", "relu", "leaky_relu", "silu", "exp"):
        return np.maximum(np.median(abs(values)) or 1.0, abs(values))
    return np.ones(values.shape)


def unsteadiness(description: Description, rows: Rows, expected: Answers) -> np.ndarray:
    """(rows,): how far the model's own answer moves with the last bits of its weights.

    It is large where a threshold unit sits on its edge: there any order of adding may tip it.
    """
    random = np.random.default_rng(0)
    model = copy.deepcopy(description.model)
    networks = [model] if description.target is None else model.networks_
    kept = [net.parameters.copy() for net in networks]
    moved = np.zeros(len(expected.values))
    for _ in range(8):
        for net, parameters in zip(networks, kept, strict=True):
            noise = random.choice([-2, 2], len(parameters)) * np.finfo(net.dtype).eps
            net.parameters[:] = parameters * (1 + noise)
        found = replace(description, model=model).answers(rows)
        moved = np.maximum(moved, differences(description, expected, found))
    return moved


def differences(description: Description, expected: Answers, found: Answers) -> np.ndarray:
    """(rows,): each row's largest relative difference; infinite for a NaN."""
    with np.errstate(invalid="ignore"):
        gaps = abs(found.values - expected.values) / yardstick(description, expected.values)
    gaps[found.values == expected.values] = 0
    return np.where(np.isnan(gaps), np.inf, gaps).max(axis=1)


def near_ties(description: Description, expected: Answers) -> np.ndarray:
    """(rows,): whether a difference within the tolerance could change a decision."""
    target = description.target
    values = expected.values
    if not isinstance(target, Classes):
        return np.zeros(len(values), bool)
    if description.output == "softmax":
        return np.diff(np.sort(values)[:, -2:])[:, 0] <= 2 * TOLERANCE
    return (abs(values[:, target.binary :] - target.threshold) <= TOLERANCE).any(axis=1)


def compare(description: Description, rows: Rows, found: Answers, runner: str) -> tuple[float, int]:
    """The largest difference from the model, and how many rows it is over."""
    expected = description.answers(rows)
    gaps = differences(description, expected, found)
    changed = (found.decisions != expected.decisions).any(axis=1) & ~near_ties(
        description, expected
    )
    wrong = changed | (gaps > TOLERANCE)
    judged = np.ones(len(gaps), bool)
    if wrong.any():
        unsteady = unsteadiness(description, rows, expected) > TOLERANCE / 2
        judged = ~(wrong & unsteady) if unsteady.mean() < 0.9 else judged
    if (wrong & judged).any():
        raise ExportError(
            f"under {runner} the exported model disagrees with the model on "
            f"{np.count_nonzero(wrong & judged)} of {len(gaps)} rows, by up to "
            f"{gaps[judged].max():.2g} (the limit is {TOLERANCE:g}) and with "
            f"{np.count_nonzero(changed & judged)} other decisions; nothing was written"
        )
    return float(gaps[judged].max()), int(judged.sum())
