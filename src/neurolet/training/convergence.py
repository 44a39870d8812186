"""Training for as long as it helps, when the caller gives no number of epochs."""

import warnings

import numpy as np

from neurolet.network.inputs import take
from neurolet.training.descent import DEFAULT_BATCH_SIZE, BatchRule
from neurolet.training.run import Optimizer, TrainingRun

MIN_EPOCHS = 100  # also the length of a run whose schedule needs one
TOLERANCE = 1e-3  # a smaller fall than this share of the loss is no progress
NEGLIGIBLE = 1e-4  # cross-entropy, or squared error as a share of the targets' variance
# Steps without progress that end a run, and the most in all. A sigmoid network can spend hundreds
# of batch steps on a plateau; a step of the other rules does more, and costs more.
BATCH_STEPS = (1000, 100_000)
OTHER_STEPS = (50, 5000)
MAX_RESTARTS = 5  # of dead units
SAMPLE = 4096  # rows on which a unit must be silent to count as dead


class Convergence:
    """Watches the training loss of one run."""

    def __init__(self, run: TrainingRun, optimizer: Optimizer) -> None:
        self.run = run
        self.optimizer = optimizer
        examples = run.examples
        self.window, self.max_epochs = OTHER_STEPS
        if isinstance(optimizer, BatchRule):
            steps = -(-examples.n_rows // (run.batch_size or DEFAULT_BATCH_SIZE))
            self.window = max(BATCH_STEPS[0] // steps, 10)
            self.max_epochs = max(BATCH_STEPS[1] // steps, 10 * MIN_EPOCHS)
        self.variance = float(examples.targets.var(axis=0, dtype=float).mean())
        scale = {"squared_error": self.variance, "cross_entropy": 1}.get(examples.loss.name)
        self.negligible = NEGLIGIBLE * scale if scale else -np.inf
        self.epochs = 0
        self.loss = np.inf
        self.stalled = 0  # epochs since the loss last fell clearly, to `mark`
        self.mark = np.inf
        self.told_to_stop = False

    def fit(self) -> None:
        """Run the optimizer until it stalls. If dead units may be the cause, restart them."""
        run = self.run
        report = run.end_epoch

        def end_epoch(loss: float) -> bool:
            self.told_to_stop = report(loss)
            self._record(loss)
            return self.told_to_stop or self._has_ended()

        run.end_epoch = end_epoch
        self.optimizer.fit(run)
        random = np.random.default_rng([run.state["seed"], run.state["epoch"]])
        for _ in range(MAX_RESTARTS):
            done = self.told_to_stop or self.loss <= self.negligible
            if done or self.epochs >= self.max_epochs or not restart_dead_units(run, random):
                break
            self.stalled = 0
            self.optimizer.fit(run)
        if not self.told_to_stop:
            self._warn_of_failure()

    def _record(self, loss: float) -> None:
        self.epochs += 1
        self.stalled += 1
        self.loss = loss
        if loss + TOLERANCE * abs(loss) < self.mark:
            self.mark = loss
            self.stalled = 0

    def _has_ended(self) -> bool:
        converged = self.stalled >= self.window or self.loss <= self.negligible
        return self.epochs >= (MIN_EPOCHS if converged else self.max_epochs)

    def _warn_of_failure(self) -> None:
        net = self.run.net
        comparable = self.run.examples.loss.name == "squared_error" and net.output == "linear"
        if self.epochs >= self.max_epochs:
            what = f"had not converged after {self.epochs:,} epochs"
        elif comparable and self.loss > 2 * self.variance > 0:
            what = "stalled far worse off than a constant prediction"
        else:
            return
        from sklearn.exceptions import ConvergenceWarning  # slow to import

        advice = "scale the inputs and targets, or change the learning rate or the optimizer"
        warnings.warn(f"training {what}: {advice}", ConvergenceWarning, stacklevel=4)


def restart_dead_units(run: TrainingRun, random: np.random.Generator) -> bool:
    """Give new weights to ReLUs that never fire, and so never learn. No output changes.

    Returns whether there were any. Under a penalty, or with frozen parameters, they are meant.
    """
    net = run.net
    structure = net.structure
    if run.penalty or (run.movable != net.mask).any() or "relu" not in net.activations[:-1]:
        return False
    X = run.examples.X
    if run.examples.n_rows > SAMPLE:
        X = take(X, random.choice(run.examples.n_rows, SAMPLE, replace=False))
    units = net.units(X, n_jobs=run.n_jobs)
    dead = np.zeros(structure.n_units, bool)
    for i, (weights, mask) in enumerate(
        zip(net.weights, net.views("weights", net.mask), strict=True)
    ):
        weights[dead[structure.reads(i)]] = 0
        if net.activations[i] == "relu" and i + 1 < len(net.weights):
            own = dead[structure.units(i + 1)]
            own[:] = ~units[:, structure.units(i + 1)].any(axis=0)
            fresh = random.normal(0, np.sqrt(2 / len(weights)), weights.shape) * mask
            fresh[dead[structure.reads(i)]] = 0
            weights[:, own] = fresh[:, own]
            net.biases[i][own] = -np.median(units[:, structure.reads(i)] @ fresh[:, own], axis=0)
    net.cut(~net.mask)
    return bool(dead.any())
