"""What `shrink` says of its result."""

from dataclasses import dataclass

VALIDATION = "validation"
FOLD = "fold"
NEW_ROWS = "new rows"  # only in models that were shrunk while every row had a hash
SEEN_ROWS = "seen rows"
BASES = {
    VALIDATION: "measured on {} validation rows",
    FOLD: "an estimate, from {} rows that one network held out",
    NEW_ROWS: "an estimate, from {} rows that are new to the model",
    SEEN_ROWS: "an estimate, from {} rows that the model may have learned, which flatters it",
}


class ShrinkWarning(UserWarning):
    """The goal was not met, and the closest model was returned."""


@dataclass(frozen=True, repr=False)
class Shrinkage:
    """What `shrink` achieved, kept as the result's `shrinkage_`. Print it.

    Attributes:
        parameters_before, parameters_after: Each model's `n_parameters_`.
        metric: The error's name.
        error_before, error_after: Each model's error.
        basis: The rows that the errors rest on: "validation", "fold" or "seen rows".
        n_rows: How many of those there are.
        goal_met: False if the closest model was returned, with a `ShrinkWarning`.
        tried: Each student's (parameters, error).
    """

    parameters_before: int
    parameters_after: int
    metric: str
    error_before: float
    error_after: float
    basis: str
    n_rows: int
    goal_met: bool
    tried: list[list[float]]

    @property
    def is_estimate(self) -> bool:
        """False only if the errors were measured on `validation` rows."""
        return self.basis != VALIDATION

    def __repr__(self) -> str:
        before = self.parameters_before
        after = self.parameters_after
        fewer = f" ({before / after:,.1f} times fewer)" if 0 < after < before else ""
        rise = f" ({self.error_after / self.error_before - 1:+.1%})" if self.error_before else ""
        return (
            f"Parameters: {before:,} -> {after:,}{fewer}\n"
            f"Error: {self.metric} {self.error_before:.5g} -> {self.error_after:.5g}{rise}\n"
            f"The error is {BASES[self.basis].format(format(self.n_rows, ','))}"
        )
