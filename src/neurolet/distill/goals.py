"""The two things that `shrink` can be asked for."""

from dataclasses import dataclass

from neurolet import checks
from neurolet.estimators.shrinking.ladder import Ladder, Rung
from neurolet.estimators.shrinking.report import SEEN_ROWS, Shrinkage
from neurolet.estimators.shrinking.trial import Trial

DEFAULT_TOLERANCE = 0.05


@dataclass(frozen=True)
class WithinError:
    tolerance: float

    def pursue(self, ladder: Ladder) -> Rung:
        return ladder.smallest_within(self.tolerance)

    def is_met(self, size: int, error: float, trial: Trial) -> bool:
        return error <= (1 + self.tolerance) * trial.reference

    def prefers_model(self, model_size: int, student: Rung, trial: Trial) -> bool:
        """Whether a model that is one network does better than the student."""
        missed = not self.is_met(student.size, student.error, trial) and trial.basis != SEEN_ROWS
        return missed or student.size >= model_size

    def shortfall(self, report: Shrinkage, is_copy: bool) -> str | None:
        goal = (
            f"{self.tolerance * 100:g}% of the model's {report.metric}, {report.error_before:.4g}"
        )
        if is_copy:
            return f"no smaller network was found within {goal}, so this is a copy of the model"
        if report.goal_met:
            return None
        problem = f"no network was found within {goal}; this one has {report.error_after:.4g}"
        unfair = ". The model may have learned these rows: give validation rows for a fair test"
        return problem + unfair * (report.basis == SEEN_ROWS)


@dataclass(frozen=True)
class WithinSize:
    most: int

    def pursue(self, ladder: Ladder) -> Rung:
        return ladder.best_of_size(self.most)

    def is_met(self, size: int, error: float, trial: Trial) -> bool:
        return size <= self.most

    def prefers_model(self, model_size: int, student: Rung, trial: Trial) -> bool:
        if student.size > self.most:
            return model_size <= student.size
        return model_size <= self.most and student.error > trial.reference

    def shortfall(self, report: Shrinkage, is_copy: bool) -> str | None:
        problem = f"no network was found within {self.most:,} parameters"
        return (
            None if report.goal_met else f"{problem}; the smallest has {report.parameters_after:,}"
        )


def choose_goal(tolerance: float | None, max_parameters: int | None) -> WithinError | WithinSize:
    if max_parameters is None:
        given = DEFAULT_TOLERANCE if tolerance is None else tolerance
        return WithinError(checks.number("tolerance", given))
    if tolerance is not None:
        raise ValueError("give shrink a tolerance or max_parameters, not both")
    return WithinSize(checks.whole("max_parameters", max_parameters))
