"""Bayesian regularisation: the weight decay under which the data are likeliest (MacKay's rule)."""

import numpy as np

from neurolet.kernels import layout
from neurolet.network.examples import Examples
from neurolet.training.gauss_newton import cholesky

# A network that has not learned yet takes all of the signal for noise. If the decay could leap to
# match, it would flatten the network before it had the chance; if it could drop at once, the
# network would fit the noise and take it for signal.
LEAST_FACTOR = 0.6
MOST_FACTOR = 1.3
MIN_DECAY = 1e-18
MAX_DECAY = 1e6


def _count_observations(examples: Examples) -> float:
    """What the mean loss is a mean of. Uneven weights leave fewer rows that count."""
    weights = examples.weights.astype(float)
    n_rows = examples.n_rows / np.mean(weights**2) if len(weights) else examples.n_rows
    return n_rows * (1 if examples.goal.loss == layout.MULTICLASS else examples.targets.shape[1])


def first_decay(examples: Examples) -> float:
    return 1e-5 / _count_observations(examples)


def next_decay(
    decay: float, curvature: np.ndarray, point: np.ndarray, loss: float, examples: Examples
) -> dict[str, float]:
    """A better `decay` for the objective loss + decay / 2 × Σ point².

    "effective_parameters" counts the directions in which the data outweigh the decay.
    """
    from scipy.linalg.lapack import dtrtri  # slow to import

    while (factor := cholesky(curvature, decay)) is None and decay < MAX_DECAY:
        decay *= 10  # it was lost in the curvature's rounding errors
    if factor is None or not point.any():
        return {"decay": decay}
    inverse = dtrtri(factor, lower=True, overwrite_c=True)[0]
    effective = max(len(point) - decay * float(np.square(inverse).sum()), 0)
    n = _count_observations(examples)
    noise = 1 / n
    if examples.goal.loss == layout.SQUARED:
        # Generalised cross-validation's estimate. MacKay's own, with n / (n - effective) not
        # squared, falls to zero when there are enough parameters to pass through every row.
        noise = 2 * loss * n / max(n - effective, 1e-6) ** 2
    best = np.clip(noise * effective / (point @ point), LEAST_FACTOR * decay, MOST_FACTOR * decay)
    return {"decay": float(np.clip(best, MIN_DECAY, MAX_DECAY)), "effective_parameters": effective}
