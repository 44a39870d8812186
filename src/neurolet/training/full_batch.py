"""Rules that take one step an epoch, from the gradient on all rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from neurolet import checks
from neurolet.training.blas import one_blas_thread
from neurolet.training.objective import Objective, remembered
from neurolet.training.run import Optimizer, TrainingRun


def _check_factors(growth: float, shrinkage: float) -> None:
    if checks.number("growth", growth) < 1:
        raise ValueError(f"growth must be at least 1, not {growth!r}")
    checks.number("shrinkage", shrinkage, below=1, positive=True)


@dataclass(frozen=True)
class AdaptiveRate(Optimizer):
    """Full-batch gradient descent that tunes its own rate (the "bold driver").

    Args:
        learning_rate: The first rate.
        momentum: The share of the last step that the next one keeps.
        growth: Multiplies the rate after a step that lowers the loss.
        shrinkage: Multiplies it after one that raises the loss. That step is undone, and the
            momentum is forgotten.
    """

    learning_rate: float = 0.01
    momentum: float = 0.9
    growth: float = 1.05
    shrinkage: float = 0.5

    def __post_init__(self) -> None:
        checks.number("learning_rate", self.learning_rate, positive=True)
        checks.number("momentum", self.momentum, below=1)
        _check_factors(self.growth, self.shrinkage)

    def fit(self, run: TrainingRun) -> None:
        with Objective(run, "the adaptive rate") as objective:
            point = objective.point
            stop = False
            rate = remembered(run.state, "rate", self.learning_rate)
            step = remembered(run.state, "step", np.zeros_like(point))
            loss, gradient = objective.value_and_gradient(point)
            while not stop:
                step[:] = self.momentum * step - rate * gradient
                objective.move_to(point + step)
                new_loss, new_gradient = objective.value_and_gradient(objective.point)
                if new_loss <= loss:
                    rate *= self.growth if new_loss < loss else 1
                    point = objective.point
                    loss = new_loss
                    gradient = new_gradient
                else:
                    rate *= self.shrinkage
                    step[:] = 0
                    objective.move_to(point)
                stop = run.end_epoch(loss)


@dataclass(frozen=True)
class Rprop(Optimizer):
    """Each parameter moves against its gradient's sign by a step of its own (iRprop⁻).

    Args:
        learning_rate: Each parameter's first step.
        growth: Multiplies a step while the sign holds.
        shrinkage: Multiplies it when the sign flips; the parameter then rests for an epoch.
        min_step: The smallest step.
        max_step: The largest step.
    """

    learning_rate: float = 0.01
    growth: float = 1.2
    shrinkage: float = 0.5
    min_step: float = 1e-6
    max_step: float = 50.0

    def __post_init__(self) -> None:
        checks.number("learning_rate", self.learning_rate, positive=True)
        _check_factors(self.growth, self.shrinkage)
        checks.number("max_step", self.max_step, positive=True)
        checks.number("min_step", self.min_step, below=self.max_step)

    def fit(self, run: TrainingRun) -> None:
        with Objective(run, "Rprop") as objective:
            point = objective.point
            stop = False
            steps = remembered(run.state, "step_sizes", np.full_like(point, self.learning_rate))
            signs = remembered(run.state, "signs", np.zeros_like(point))
            gradient = objective.value_and_gradient(point)[1]
            while not stop:
                agreement = np.sign(gradient) * signs
                steps *= np.where(agreement > 0, self.growth, 1)
                steps *= np.where(agreement < 0, self.shrinkage, 1)
                steps.clip(self.min_step, self.max_step, out=steps)
                signs[:] = np.sign(gradient) * (agreement >= 0)
                objective.move_to(objective.point - signs * steps)
                loss, gradient = objective.value_and_gradient(objective.point)
                stop = run.end_epoch(loss)


@dataclass(frozen=True)
class LBFGS(Optimizer):
    """The limited-memory quasi-Newton method, on all rows at once.

    Args:
        memory: How many of the last steps it estimates the curvature from.
        tolerance: Stop when no gradient exceeds it. Training also stops when no step helps.
    """

    memory: int = 20
    tolerance: float = 1e-10

    def __post_init__(self) -> None:
        checks.whole("memory", self.memory)
        checks.number("tolerance", self.tolerance)

    def fit(self, run: TrainingRun) -> None:
        from scipy.optimize import minimize  # slow to import

        def end_epoch(intermediate_result: Any) -> None:
            reached[:] = intermediate_result.x
            objective.move_to(reached)
            if run.end_epoch(float(intermediate_result.fun)):
                raise StopIteration

        unlimited = 2**31 - 1
        options = {"maxiter": unlimited, "maxfun": unlimited, "maxls": 40, "ftol": 0}
        with Objective(run, "L-BFGS") as objective, one_blas_thread():
            reached = objective.point
            first_epoch = run.state["epoch"]
            try:
                if len(reached):
                    minimize(
                        objective.value_and_gradient,
                        objective.point,
                        jac=True,
                        method="L-BFGS-B",
                        callback=end_epoch,
                        options={**options, "maxcor": self.memory, "gtol": self.tolerance},
                    )
            finally:
                objective.move_to(reached)  # the last point tried may be a failed one
            if run.state["epoch"] == first_epoch:
                run.end_epoch(objective.value(reached))
