"""Each link and each loss, in NumPy. The kernels have the forms that training needs."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, kl_div, log_expit, log_softmax, softmax

from neurolet.network.losses import Loss

LARGEST_EXPONENT = 40.0  # leaves room in an export's float32 for the target's scale

# From logits to the mean of the encoded target, by the name of the network's output activation.
INVERSE_LINKS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "linear": np.asarray,
    "exp": lambda logits: np.exp(np.minimum(logits, LARGEST_EXPONENT)),
    "sigmoid": expit,
    "softmax": lambda logits: softmax(logits, axis=-1),
}
LINKS = {"linear": "identity", "exp": "log", "sigmoid": "logit", "softmax": "softmax"}


def deviance(mean: np.ndarray, y: np.ndarray, loss: Loss) -> np.ndarray:
    """Tweedie's, of which Poisson's and the gamma's are the ends. A negative y counts as 0."""
    y = np.maximum(y, 0)
    mean = np.maximum(mean, 1e-200)  # an exposure of 0 predicts 0
    power = loss.power
    if power == 1:
        return 2 * kl_div(y, mean)
    if power == 2:
        return 2 * (y / mean - 1 - np.log(np.maximum(y, 1e-200) / mean))
    best = y ** (2 - power)
    rising = (mean ** (2 - power) - best) / (2 - power)
    return 2 * (rising + (best - y * mean ** (1 - power)) / (1 - power))


def squared_log(mean: np.ndarray, y: np.ndarray, loss: Loss) -> np.ndarray:
    return np.log((mean + loss.delta) / (y + loss.delta)) ** 2


class RegressionLoss(NamedTuple):
    metric: str  # what people call the error that is made from its mean
    cells: Callable[[np.ndarray, np.ndarray, Loss], np.ndarray]  # (predicted, true, settings)
    output: str = "linear"
    root: int = 1  # the error is this root of the mean
    estimates_mean: bool = True
    degree: Callable[[Loss], float] = lambda _: 1  # the error has this power of the target's unit


REGRESSION_LOSSES = {
    "squared_error": RegressionLoss("RMSE", lambda mean, y, _: (y - mean) ** 2, root=2),
    "poisson": RegressionLoss("Poisson deviance", deviance, "exp"),
    "tweedie": RegressionLoss("Tweedie deviance", deviance, "exp", degree=lambda of: 2 - of.power),
    "gamma": RegressionLoss("gamma deviance", deviance, "exp", degree=lambda _: 0),
    "squared_log_error": RegressionLoss(
        "RMSLE", squared_log, "exp", root=2, estimates_mean=False, degree=lambda _: 0
    ),
    "absolute_error": RegressionLoss("MAE", lambda m, y, _: abs(y - m), estimates_mean=False),
    "huber": RegressionLoss("MAE", lambda m, y, _: abs(y - m), estimates_mean=False),
    "quantile": RegressionLoss(
        "pinball loss", lambda m, y, loss: (y - m) * (loss.quantile - (y < m)), estimates_mean=False
    ),
}

LARGEST_LOG_LOSS = -np.log(1e-15)  # of one row, as scikit-learn once clipped it


def binary_log_loss(logits: np.ndarray, truth: np.ndarray) -> np.ndarray:
    logits = logits.clip(-LARGEST_LOG_LOSS, LARGEST_LOG_LOSS)
    return (1 - truth) * logits - log_expit(logits)


def log_probabilities(logits: np.ndarray) -> np.ndarray:
    return np.maximum(log_softmax(logits, axis=-1), -LARGEST_LOG_LOSS)
