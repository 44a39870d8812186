"""What a model loses by going to integers, and so how many bits its weights need."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from neurolet import checks
from neurolet.estimators.targets import Classes, Numbers
from neurolet.formats.c.calibration import calibrate
from neurolet.formats.c.fixed_point import FixedModel
from neurolet.formats.checking import ExportError, affordable, yardstick
from neurolet.formats.description import Answers, Description, Rows

MOST_ROWS = 10_000
ADDED_ERROR_OF_8_BITS = 0.02
DIFFERENCE_OF_8_BITS = 0.005  # the test where there are no targets
HOPELESS_DIFFERENCE = 0.05


@dataclass(frozen=True)
class IntegerLoss:
    """Measured on the rows given. Differences are from the model's own predictions: in
    probability, or relative to the target's spread. The errors are RMSE or log loss.
    """

    bits: int
    n_rows: int
    rms_difference: float
    largest_difference: float
    changed_labels: float | None  # the share of rows
    error_before: float | None
    error_after: float | None

    @property
    def added_error(self) -> float | None:
        """As a share of the error before."""
        if self.error_before is None or self.error_after is None:
            return None
        return (self.error_after - self.error_before) / max(self.error_before, 1e-300)

    def __str__(self) -> str:
        rms = self.rms_difference
        most = self.largest_difference
        parts = [f"predictions move by {rms:.2g} (RMS), {most:.2g} at most"]
        if self.changed_labels is not None:
            parts.append(f"{self.changed_labels:.2%} of labels change")
        if (added := self.added_error) is not None:
            change = f"the error goes from {self.error_before:.5g} to {self.error_after:.5g}"
            parts.append(change + f" ({added:+.2%})" * (added < 1))
        return f"{self.bits}-bit weights: on {self.n_rows:,} rows " + "; ".join(parts)


def to_integers(
    description: Description, X: Any, y: Any, bits: int | None
) -> tuple[FixedModel, IntegerLoss]:
    """With `bits=None`, 8 unless that loses too much."""
    rows, chosen, n_rows = description.read(X, affordable(description, MOST_ROWS))
    targets = None if y is None else _targets(description, y, n_rows)[chosen]
    expected = description.answers(rows)
    for tried in (bits,) if bits else (8, 16):
        fixed = calibrate(description, rows, tried)
        loss = _measure(fixed, rows, expected, targets)
        if _is_small(loss):
            break
    if bits is None and not _is_small(loss) and loss.rms_difference > HOPELESS_DIFFERENCE:
        raise ExportError(
            f"this model does not survive integers. With {loss}. Export it in floating point, "
            "or ask for 16 bits to accept that; nothing was written"
        )
    return fixed, loss


def _is_small(loss: IntegerLoss) -> bool:
    if loss.added_error is None:
        return loss.rms_difference <= DIFFERENCE_OF_8_BITS
    return loss.added_error <= ADDED_ERROR_OF_8_BITS and loss.rms_difference <= HOPELESS_DIFFERENCE


def _targets(description: Description, y: Any, n_rows: int) -> np.ndarray:
    """(rows, values): what perfect values would be."""
    target = description.target
    targets = checks.finite("y", y, float) if target is None else target.encode(y)
    if targets.shape[:1] != (n_rows,):
        raise ValueError(f"X has {n_rows} rows, but y has shape {np.shape(y)}")
    targets = targets.reshape(n_rows, -1)
    if isinstance(target, Numbers):
        return targets * target.scale + target.centre
    if targets.shape[1] == 1 < description.n_values and (target or description.output == "softmax"):
        return (targets == np.arange(description.n_values)).astype(float)
    if targets.shape[1] != description.n_values:
        raise ValueError(
            f"y has {targets.shape[1]} columns, but the network has {description.n_values} outputs"
        )
    return targets


def _error(description: Description, values: np.ndarray, targets: np.ndarray) -> float:
    if not isinstance(description.target, Classes):
        return float(np.sqrt(np.mean((values - targets) ** 2)))
    right = (
        np.where(targets, values, 1 - values)
        if description.target.multilabel
        else values[targets == 1]
    )
    return float(-np.log(np.maximum(right, 1e-7)).mean())


def _measure(
    fixed: FixedModel, rows: Rows, expected: Answers, targets: np.ndarray | None
) -> IntegerLoss:
    description = fixed.encoder.description
    found = fixed.answers(rows)
    values = fixed.units.to_values(found.values)
    gaps = (abs(values - expected.values) / yardstick(description, expected.values)).max(axis=1)
    changed = (found.decisions != expected.decisions).any(axis=1)
    before, after = (
        None if targets is None else _error(description, v, targets)
        for v in (expected.values, values)
    )
    return IntegerLoss(
        fixed.bits,
        len(values),
        rms_difference=float(np.sqrt(np.mean(gaps**2))),
        largest_difference=float(gaps.max()),
        changed_labels=float(changed.mean()) if description.n_decisions else None,
        error_before=before,
        error_after=after,
    )
