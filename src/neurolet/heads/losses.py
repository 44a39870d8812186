"""Each link and each loss, in NumPy. The kernels have the forms that training needs."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, kl_div, log_expit, log_softmax, softmax

from neurolet.network.losses import Loss

LARGEST_EXPONENT = 600.0  # leaves room in a double for the target's scale

# From logits to the mean of the encoded target, by the name of the network's output activation.
INVERSE_LINKS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "linear": np.asarray,
    "exp": lambda logits: np.exp(np.minimum(logits, LARGEST_EXPONENT)),
    "sigmoid": expit,
    "softmax": lambda logits: softmax(logits, axis=-1),
}


class RegressionLoss(NamedTuple):
    metric: str  # what people call the error that is made from its mean
    cells: Callable[[np.ndarray, np.ndarray, Loss], np.ndarray]  # (predicted, true, settings)
    output: str = "linear"
    degree: int = 1  # the loss grows as this power of the target's unit
    estimates_mean: bool = True


REGRESSION_LOSSES = {
    "squared_error": RegressionLoss("RMSE", lambda mean, y, _: (y - mean) ** 2, degree=2),
    "poisson": RegressionLoss("Poisson deviance", lambda mean, y, _: 2 * kl_div(y, mean), "exp"),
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
