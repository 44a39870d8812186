"""What a model loses by going to integers, and so how many bits its weights need."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from neurolet import checks
from neurolet.formats.c.fixed_point import ONE
from neurolet.formats.c.integer_program import IntegerProgram
from neurolet.formats.checking import differences
from neurolet.formats.description import Description, ExportError
from neurolet.formats.outputs import Output
from neurolet.model.rows import take

ADDED_ERROR = 0.02  # the default tolerance
DIFFERENCE = 0.005  # and that where there are no targets
HOPELESS_DIFFERENCE = 0.05  # however little it adds to the error
LEAST_PROBABILITY = 1 / ONE  # a log loss can be told no more finely than integers hold one


@dataclass(frozen=True)
class IntegerLoss:
    """What integers lose on the rows given. Each figure is that of the output that loses most.

    Attributes:
        bits: Of the weights.
        n_rows: How many rows it was measured on.
        rms_difference, largest_difference: From the model's own predictions, in probability or
            relative to the target's spread.
        changed_labels: The share of rows with another label, for a classifier.
        error_before, error_after: RMSE or log loss, if there were targets.
    """

    bits: int
    n_rows: int
    rms_difference: float
    largest_difference: float
    changed_labels: float | None
    error_before: float | None = None
    error_after: float | None = None

    @property
    def added_error(self) -> float | None:
        """As a share of the error before."""
        if self.error_before is None or self.error_after is None:
            return None
        return (self.error_after - self.error_before) / max(self.error_before, 1e-300)

    def is_within(self, tolerance: float | None) -> bool:
        """Whether the added error or, with no targets, the RMS difference is at most that."""
        if (added := self.added_error) is None:
            return self.rms_difference <= (DIFFERENCE if tolerance is None else tolerance)
        tolerance = ADDED_ERROR if tolerance is None else tolerance
        rounding = 0 if self.changed_labels is None else LEAST_PROBABILITY
        is_small = added <= tolerance or added * (self.error_before or 0) <= rounding
        return is_small and self.rms_difference <= max(HOPELESS_DIFFERENCE, tolerance)

    def __str__(self) -> str:
        most = self.largest_difference
        parts = [f"predictions move by {self.rms_difference:.2g} (RMS), {most:.2g} at most"]
        if self.changed_labels is not None:
            parts.append(f"{self.changed_labels:.2%} of labels change")
        if (added := self.added_error) is not None:
            change = f"the error goes from {self.error_before:.5g} to {self.error_after:.5g}"
            parts.append(change + f" ({added:+.2%})" * (added < 1))
        return f"{self.bits}-bit weights: on {self.n_rows:,} rows " + "; ".join(parts)


def perfect_values(description: Description, y: ArrayLike, n_rows: int) -> np.ndarray:
    """(rows, values): what a model with no error would answer."""
    output = description.output
    targets = description.head.encode(y) if description.head else checks.finite("y", y, float)
    if targets.shape[:1] != (n_rows,):
        raise ValueError(f"X has {n_rows} rows, but y has shape {np.shape(y)}")
    targets = targets.reshape(n_rows, -1)
    if output.scale is not None:
        return targets * output.scale + output.centre
    if targets.shape[1] == 1 and (output.is_binary or output.link == "softmax"):
        return (targets == np.arange(output.n_values)).astype(float)
    if targets.shape[1] != output.n_values:
        raise ValueError(f"y has {targets.shape[1]} columns, for {output.n_values} outputs")
    return targets


def smallest(
    build: Callable[[int], IntegerProgram],
    perfect: np.ndarray | None,
    bits: int | None,
    tolerance: float | None,
) -> tuple[IntegerProgram, IntegerLoss]:
    """The program with the fewest bits that keep within the tolerance, and what it loses."""
    if tolerance is not None:
        tolerance = checks.number("tolerance", tolerance)
    for tried in [int(bits)] if bits else [8, 16]:
        program = build(tried)
        loss = _measure(program, perfect)
        if loss.is_within(tolerance) or (bits and tolerance is None):
            return program, loss
    raise ExportError(
        f"this model does not survive integers. With {loss}. Export it in floating point, or "
        "accept that with a larger tolerance or by asking for the bits; nothing was written"
    )


def _measure(program: IntegerProgram, perfect: np.ndarray | None) -> IntegerLoss:
    output = program.description.output
    found = take(program.answers, program.given)
    values = found.values / program.output_units.scale + program.output_units.offset
    moved = differences(output, program.real.values, values)
    rms = float(np.sqrt(np.mean(moved**2, axis=0)).max())
    changed = (found.decisions != program.real.decisions).any(axis=1)
    share = float(changed.mean()) if output.n_decisions else None
    errors = []
    if perfect is not None:
        before, after = (_errors(output, v, perfect) for v in (program.real.values, values))
        worst = np.argmax((after - bool(share is not None) / ONE) / np.maximum(before, 1e-300))
        errors = [float(before[worst]), float(after[worst])]
    return IntegerLoss(program.bits, len(values), rms, float(moved.max()), share, *errors)


def _errors(output: Output, values: np.ndarray, perfect: np.ndarray) -> np.ndarray:
    """Each output's RMSE, each label's log loss, or the one log loss of a choice of classes."""
    if not output.n_decisions:
        return np.sqrt(np.mean((values - perfect) ** 2, axis=0))
    is_choice = output.labels is not None
    right = values[perfect == 1, None] if is_choice else np.where(perfect, values, 1 - values)
    return -np.log(np.maximum(right, 1e-7)).mean(axis=0)
