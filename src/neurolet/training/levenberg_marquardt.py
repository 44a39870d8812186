"""The Levenberg-Marquardt method, with optional Bayesian regularisation."""

import copy
from dataclasses import dataclass

import numpy as np

from neurolet import checks
from neurolet.network.memory import read_only
from neurolet.training.blas import one_blas_thread
from neurolet.training.evidence import first_decay, next_decay
from neurolet.training.gauss_newton import GaussNewton, cholesky, solve
from neurolet.training.objective import Objective
from neurolet.training.run import Optimizer, TrainingRun

MIN_DAMPING = 1e-20
MAX_DAMPING = 1e20
WORTH_CORRECTING = 0.02  # of the fall in the loss that a step promised


@dataclass(frozen=True)
class LM(Optimizer):
    """Levenberg-Marquardt: solve (JᵀJ + μI) step = -Jᵀe, raising μ until the loss falls.

    Args:
        damping: The first μ.
        bayesian: Add weight decay, and estimate its strength from the data as training goes.
        corrections: How often a step may be solved again, with the same J, from the errors at its
            end. That follows a curved valley at little cost. 0 is the classic rule.
        tolerance: Stop when no gradient exceeds it. Training also stops when no step helps.
    """

    damping: float = 1.0
    bayesian: bool = False
    corrections: int = 5
    tolerance: float = 1e-12

    def __post_init__(self) -> None:
        checks.number("damping", self.damping, below=MAX_DAMPING, positive=True)
        checks.whole("corrections", self.corrections, 0)
        checks.number("tolerance", self.tolerance)

    def fit(self, run: TrainingRun) -> None:
        if self.bayesian and run.penalty:
            raise ValueError("Bayesian regularisation chooses its own penalty: leave penalty out")
        with (
            Objective(run, "Levenberg-Marquardt") as objective,
            GaussNewton(run.net, run.examples, run.movable, run.n_jobs) as curvature,
            one_blas_thread(),
            np.errstate(all="ignore"),  # a trial step may overflow; it is then turned down
        ):
            first_epoch = run.state["epoch"]
            while (loss := self._epoch(run, objective, curvature)) is not None:
                if run.end_epoch(loss):
                    return
            if run.state["epoch"] == first_epoch:
                run.end_epoch(objective.value(objective.point))

    def _epoch(
        self, run: TrainingRun, objective: Objective, curvature: GaussNewton
    ) -> float | None:
        """Take a step and return the new loss; or return None and change nothing."""
        point = objective.point
        matrix = curvature.matrix()
        learned = {}
        if self.bayesian:
            decay = run.state.get("decay", first_decay(run.examples))
            decay = checks.number("the training state's decay", decay, positive=True)
            loss = objective.engine.loss(run.examples)
            learned = next_decay(decay, matrix, point, loss, run.examples)
            objective.decay = learned["decay"]
        here = _Neighbourhood(objective, matrix)
        if not abs(here.gradient).max(initial=0) > self.tolerance:
            return None
        damping = run.state.get("damping", self.damping)
        damping = checks.number("the training state's damping", damping, positive=True)
        growth = 2
        while damping < MAX_DAMPING:
            loss, promised = here.try_step(damping, self.corrections)
            if loss < here.loss and promised > 0:
                gain = min((here.loss - loss) / promised, 1)
                damping *= max(1 / 3, 1 - (2 * gain - 1) ** 3)  # Nielsen's rule
                run.state.update(learned, damping=max(damping, MIN_DAMPING))
                return objective.engine.loss(run.examples) if self.bayesian else loss
            damping *= growth
            growth *= 2
        objective.move_to(point)
        return None


class _Neighbourhood:
    """The objective's quadratic model around the network's present parameters."""

    def __init__(self, objective: Objective, matrix: np.ndarray) -> None:
        self.objective = objective
        self.matrix = matrix
        self.point = objective.point
        self.loss, self.gradient = objective.value_and_gradient(self.point)
        self.coefficients = objective.coefficients()
        self.outputs = self._outputs()

    def try_step(self, damping: float, corrections: int) -> tuple[float, float]:
        """Move the network by a step. Returns the loss there, and the fall that was promised."""
        objective = self.objective
        diagonal = self.coefficients + damping
        factor = cholesky(self.matrix, diagonal)
        if factor is None:
            return np.inf, 0.0
        step = -solve(factor, self.gradient)
        promised = float(step @ (damping * step - self.gradient)) / 2
        loss = objective.value(self.point + step)
        for _ in range(corrections):
            corrected = step - solve(factor, self._pull_back() + diagonal * step)
            fall = loss - (new_loss := objective.value(self.point + corrected))
            if fall > 0:
                step = corrected
                loss = new_loss
            if not fall > WORTH_CORRECTING * promised:
                break
        objective.move_to(self.point + step)
        return loss, promised

    def _outputs(self) -> np.ndarray:
        return self.objective.net.predict(self.objective.examples.X, n_jobs=1)

    def _pull_back(self) -> np.ndarray:
        """Jᵀe, with J from the centre and e from where the network is now.

        That is the centre's gradient, if the targets move by as much as the outputs did.
        """
        examples = copy.copy(self.objective.examples)
        n_outputs = self.outputs.shape[1]
        targets = examples.targets
        if targets.shape[1] != n_outputs:
            targets = targets == np.arange(n_outputs)
        targets = read_only(targets + (self.outputs - self._outputs()))
        examples.goal = examples.goal._replace(targets=targets, n_targets=n_outputs)
        return self.objective.value_and_gradient(self.point, examples)[1]
