"""The Levenberg-Marquardt method, with optional Bayesian regularisation."""

from dataclasses import dataclass

from neurolet import checks
from neurolet.training.blas import one_blas_thread
from neurolet.training.gauss_newton import GaussNewton
from neurolet.training.objective import Objective, remembered
from neurolet.training.run import Optimizer, Run

MIN_DAMPING, MAX_DAMPING = 1e-20, 1e20


@dataclass(frozen=True)
class LM(Optimizer):
    """Each epoch solves (JᵀJ + μI) step = -Jᵀe, raising μ until the step lowers the loss.

    damping: the first μ.
    bayesian: add weight decay, and estimate its strength from the data as training goes.
    tolerance: stop when no gradient exceeds it. Training also stops when no step helps.
    """

    damping: float = 0.1
    bayesian: bool = False
    tolerance: float = 1e-12

    def __post_init__(self) -> None:
        checks.number("damping", self.damping, below=MAX_DAMPING, positive=True)
        checks.number("tolerance", self.tolerance)

    def fit(self, run: Run) -> None:
        if self.bayesian and run.penalty:
            raise ValueError("Bayesian regularisation chooses its own penalty: leave penalty out")
        with (
            Objective(run, "Levenberg-Marquardt") as objective,
            GaussNewton(run.net, run.examples, run.movable, run.n_jobs) as curvature,
            one_blas_thread(),
        ):
            first_epoch = run.state["epoch"]
            while (loss := self._epoch(run, objective, curvature)) is not None:
                if run.end_epoch(loss):
                    return
            if run.state["epoch"] == first_epoch:
                run.end_epoch(objective.value(objective.point))

    def _epoch(self, run: Run, objective: Objective, curvature: GaussNewton) -> float | None:
        """Take a step and return the new loss; or return None and change nothing."""
        from scipy.linalg.lapack import dposv  # slow to import

        point, state = objective.point, run.state
        loss, gradient = objective.value_and_gradient(point)
        if not abs(gradient).max(initial=0) > self.tolerance:
            return None
        matrix = curvature.matrix()
        damping, decay = float(remembered(state, "damping", self.damping)), 0.0
        gradient, pulls = gradient + decay * point, objective.pulls() + decay
        growth = 2
        while damping < MAX_DAMPING:
            damped = matrix.copy()
            damped.flat[:: len(point) + 1] += pulls + damping
            _, step, failed = dposv(damped.T, -gradient, lower=True, overwrite_a=True)
            if not failed:
                new_loss = objective.value(point + step)
                expected = step @ (damping * step - gradient) / 2
                if new_loss < loss and expected > 0:
                    gain = min((loss - new_loss) / expected, 1)
                    state["damping"] = max(
                        damping * max(1 / 3, 1 - (2 * gain - 1) ** 3), MIN_DAMPING
                    )
                    return new_loss
            damping, growth = damping * growth, growth * 2
        objective.move_to(point)
        return None
