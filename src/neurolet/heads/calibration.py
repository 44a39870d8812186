"""Making a classifier's probabilities mean what they say."""

import numpy as np
from scipy.special import expit

from neurolet.heads.head import Head

# Penalties on the change, lest a few lucky rows make the model too sure. A sigmoid's shift has
# less, or rare events would come out too rare.
PENALTY = 10.0
SHIFT_PENALTIES = {"sigmoid": 0.5, "softmax": PENALTY}
MOST_CELLS = 200_000  # rows × outputs; more would only take longer


def scale_and_shift(
    head: Head, logits: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> tuple[float, np.ndarray]:
    """Temperature scaling, with a shift for each output. It undoes label smoothing too."""
    from scipy.optimize import minimize

    # Scaling about the prior leaves the rate of a rare class where it is.
    prior = head.prior(targets, weights)
    some = slice(None, None, max(1, min(logits.size // MOST_CELLS, len(logits) // 2000)))
    centred = logits[some] - prior
    truth = head.expand(targets[some])
    weights = weights[some] / (weights[some].mean() or 1)
    penalties = np.append(PENALTY, np.full(head.n_outputs, SHIFT_PENALTIES[head.output]))
    n_losses = head.n_outputs if head.output == "sigmoid" else 1  # that a row's loss averages

    def loss_and_gradient(change: np.ndarray) -> tuple[float, np.ndarray]:
        scaled = centred * np.exp(change[0])
        changed = prior + scaled + change[1:]
        errors = weights[:, None] * (head.mean(changed) - truth)
        gradient = np.append((errors * scaled).sum(), errors.sum(axis=0)) + 2 * penalties * change
        loss = n_losses * weights @ head.row_losses(changed, truth) + penalties @ change**2
        return loss / len(truth), gradient / len(truth)

    change = minimize(loss_and_gradient, 0 * penalties, jac=True, method="L-BFGS-B", tol=1e-6).x
    scale = np.exp(change[0])
    return scale, (1 - scale) * prior + change[1:]


def rate_keeping_shift(logits: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Gives the members' mean log-odds the same mean probability as each has alone.

    Averaging log-odds that disagree would make a rare event about a tenth rarer.
    """
    wanted = expit(logits).mean(axis=0)
    together = logits.mean(axis=0)
    shift = np.zeros(logits.shape[2])
    for _ in range(3):  # Newton's method, damped where few rows are in doubt
        said = expit(together + shift)
        shift += weights @ (wanted - said) / (weights @ (said * (1 - said)) + 1)
    return shift
