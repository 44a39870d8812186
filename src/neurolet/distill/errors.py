"""The error that shrinking keeps low: the model's own loss, in the form that people quote."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, kl_div, log_expit, log_softmax, softmax

from neurolet.estimators.targets import Classes, Target

NAMES = {
    "cross_entropy": "log loss",
    "squared_error": "RMSE",
    "absolute_error": "MAE",
    "huber": "MAE",
    "quantile": "pinball loss",
    "poisson": "Poisson deviance",
}
LARGEST_LOG_LOSS = 16.0  # of one row, so that a single surprise cannot decide


def outputs(target: Target, raw: np.ndarray) -> np.ndarray:
    """What a network with these sums in its last layer gives."""
    if target.output == "softmax":
        return softmax(raw, axis=1)
    return {"sigmoid": expit, "exp": np.exp}.get(target.output, np.asarray)(raw)


@dataclass(frozen=True)
class Measure:
    """Losses are for each row and add up; an error is made from their mean."""

    target: Target

    @property
    def name(self) -> str:
        standardised = not isinstance(self.target, Classes) and self.target.n_outputs > 1
        return "standardised " * standardised + NAMES[self.target.loss.name]

    def losses(self, raw: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """`truth` is encoded targets, or another network's outputs."""
        target = self.target
        name = self.target.loss.name
        if target.output == "softmax":
            logs = np.maximum(log_softmax(raw, axis=1), -LARGEST_LOG_LOSS)
            if truth.shape[1] == 1:
                return -np.take_along_axis(logs, truth.astype(int), axis=1)[:, 0]
            return -(truth * logs).sum(axis=1)
        if target.output == "sigmoid":
            raw = raw.clip(-LARGEST_LOG_LOSS, LARGEST_LOG_LOSS)
            cells = -log_expit(raw) + (1 - truth) * raw
        elif name == "poisson":
            cells = 2 * kl_div(truth, np.exp(raw.clip(-50, 50)))
        elif name == "quantile":
            cells = (truth - raw) * (target.loss.quantile - (truth < raw))
        else:
            cells = (truth - raw) ** 2 if name == "squared_error" else abs(truth - raw)
        return cells.mean(axis=1)

    def distances(self, raw: np.ndarray, reference: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The loss that `raw` would add, if the `reference` sums were the best there are."""
        if self.target.loss.name in ("absolute_error", "huber", "quantile"):
            # That depends on the noise around them. A step and its opposite cancel the luck in it.
            both = self.losses(raw, targets) + self.losses(2 * reference - raw, targets)
            return both / 2 - self.losses(reference, targets)
        truth = outputs(self.target, reference)
        return self.losses(raw, truth) - self.losses(reference, truth)

    def error(self, mean_loss: float) -> float:
        target = self.target
        loss = max(float(mean_loss), 0.0)
        if isinstance(target, Classes):
            return loss
        unit = float(target.scale[0]) if target.n_outputs == 1 else 1.0
        return unit * (loss**0.5 if target.loss.name == "squared_error" else loss)
