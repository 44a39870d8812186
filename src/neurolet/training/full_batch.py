"""Rules that take one step an epoch, from the gradient on all rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neurolet import checks
from neurolet.kernels.compiler import compiled
from neurolet.training.blas import one_blas_thread
from neurolet.training.objective import Objective, remembered
from neurolet.training.run import Optimizer, TrainingRun

# Wolfe's conditions, with the usual constants: the loss falls by this share of what the slope
# promised, and the slope eases to this share of itself.
SUFFICIENT_FALL = 1e-4
FLATTENING = 0.9
MAX_TRIALS = 40  # in one line search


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
        with Objective(run, "L-BFGS") as objective, one_blas_thread(), np.errstate(all="ignore"):
            point = objective.point
            pairs = np.empty((self.memory, 2, len(point)))  # a step, and the gradient's change
            order: list[int] = []  # the pairs in use, from the oldest
            earlier = np.array(run.state.pop("pairs", ()), float)[-self.memory :]
            if earlier.shape[1:] == pairs.shape[1:]:  # else parameters were cut or frozen since
                order = list(range(len(earlier)))
                pairs[order] = earlier
            loss, gradient = objective.value_and_gradient(point)
            first_epoch = run.state["epoch"]
            while abs(gradient).max(initial=0) > self.tolerance:
                direction = _quasi_newton_direction(gradient, pairs, np.array(order, int))
                try:
                    found = _line_search(objective, point, direction, loss, gradient)
                finally:
                    objective.move_to(point)  # the last point tried may be a failed one
                if found is None and not order:
                    break
                if found is None:
                    order = []  # try steepest descent before giving up
                    continue
                pair = np.array([found.point - point, found.gradient - gradient])
                if pair[0] @ pair[1] > 0:
                    order.append(order.pop(0) if len(order) == self.memory else len(order))
                    pairs[order[-1]] = pair
                point, loss, gradient = found
                objective.move_to(point)
                if run.end_epoch(loss):
                    run.state["pairs"] = pairs[order]
                    return
            if run.state["epoch"] == first_epoch:
                run.end_epoch(loss)


@compiled
def _quasi_newton_direction(
    gradient: np.ndarray, pairs: np.ndarray, order: np.ndarray
) -> np.ndarray:
    """-H⁻¹ gradient, by the two-loop recursion. With no pairs, a unit step straight downhill."""
    direction = gradient.copy()
    shares = np.empty(len(pairs))
    curvatures = np.empty(len(pairs))
    for k in order[::-1]:
        curvatures[k] = pairs[k, 0] @ pairs[k, 1]
        shares[k] = pairs[k, 0] @ direction / curvatures[k]
        for i in range(len(direction)):
            direction[i] -= shares[k] * pairs[k, 1, i]
    if len(order):
        scale = curvatures[order[-1]] / (pairs[order[-1], 1] @ pairs[order[-1], 1])
    else:
        scale = (gradient @ gradient) ** -0.5
    for i in range(len(direction)):
        direction[i] *= -scale
    for k in order:
        share = shares[k] + pairs[k, 1] @ direction / curvatures[k]
        for i in range(len(direction)):
            direction[i] -= share * pairs[k, 0, i]
    return direction


class _Visit(NamedTuple):
    point: np.ndarray
    loss: float
    gradient: np.ndarray


def _line_search(
    objective: Objective,
    start: np.ndarray,
    direction: np.ndarray,
    loss: float,
    gradient: np.ndarray,
) -> _Visit | None:
    """A point that meets Wolfe's conditions; failing that, any that lowers the loss enough."""
    slope = min(gradient @ direction, 0)
    short = 0.0
    long = np.inf
    length = 1.0
    found = None
    for _ in range(MAX_TRIALS):
        objective.move_to(start + length * direction)
        point = objective.point  # as rounded, which is what a resumed run would start from
        visit = _Visit(point, *objective.value_and_gradient(point))
        if visit.loss < loss + SUFFICIENT_FALL * length * slope:
            found = visit
            if visit.gradient @ direction >= FLATTENING * slope:
                break
            short = length
        elif np.array_equal(point, start):
            break
        else:
            long = length
        if short:
            length = min(4 * length, (short + long) / 2)
        else:  # to the bottom of the parabola through what is known, within limits
            bottom = slope * length / (2 * (slope * length + loss - visit.loss))
            length *= min(bottom, 0.5) if bottom > 0.1 else 0.1
    return found
