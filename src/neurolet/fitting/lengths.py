"""How far apart two rows are: each column's scale, by the evidence of a Gaussian process."""

from typing import NamedTuple

import numpy as np
import scipy

SPREAD = 0.7  # the prior's deviation of a column's log scale from the common one
KIND_SPREAD = 1.0  # and of a kind of feature's, such as all the ranks'
# The search starts from the likeliest of these noises and common scales.
STARTS = ((0.03, 0.7), (1.5, 0.7), (0.03, 7.0))
LEAST_NOISE = 1e-8


class Lengths(NamedTuple):
    scales: np.ndarray  # (features,): rows correlate as `similarities` of their multiples
    error: float  # the mean square when each row is left out, as a share of the targets' variance


def squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    distances = (-2 * a) @ b.T
    distances += np.square(a).sum(axis=1)[:, None]
    distances += np.square(b).sum(axis=1)
    return distances


def similarities(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Cauchy's kernel, which is a mixture of Gaussians of many widths."""
    return 1 / (1 + squared_distances(a, b))


def fit_lengths(
    features: np.ndarray, targets: np.ndarray, columns: np.ndarray, kinds: np.ndarray, n_steps: int
) -> Lengths:
    """A feature's scale is a product of three: the common one, its kind's and its column's."""
    targets = targets - targets.mean(axis=0)
    total = float(np.vdot(targets, targets))
    if total < 1e-200:
        return Lengths(np.ones(len(kinds)), 1.0)
    n_rows = len(targets)
    # The unknowns are logarithms: of the noise, and then of those factors.
    factors = np.array([np.ones_like(kinds), 2 + kinds, 3 + kinds.max() + columns])
    precisions = np.zeros(factors.max() + 1)
    precisions[factors[1]] = KIND_SPREAD**-2
    precisions[factors[2]] = SPREAD**-2
    lapack = scipy.linalg.lapack
    tried: list[tuple[float, Lengths]] = []

    def cost_and_gradient(logs: np.ndarray) -> tuple[float, np.ndarray]:
        noise = np.exp(logs[0])
        scales = np.exp(logs[factors].sum(axis=0))
        scaled = features * scales
        kernel = similarities(scaled, scaled)
        factor = lapack.dpotrf(kernel + noise * np.eye(n_rows), lower=True)[0]
        dual = lapack.dpotrs(factor, targets, lower=True)[0]
        fit = abs(float(np.vdot(dual, targets)))
        inverse = lapack.dpotri(factor, lower=True)[0]
        slopes = dual @ (dual.T * (n_rows / fit)) - inverse - np.tril(inverse, -1).T
        gradient = precisions * logs
        gradient[0] = -noise * np.trace(slopes) / 2
        slopes *= np.square(kernel)
        by_feature = slopes.sum(axis=1) @ np.square(scaled) - (slopes @ scaled * scaled).sum(axis=0)
        gradient += np.bincount(factors.ravel(), np.tile(2 * by_feature, len(factors)))
        cost = (
            n_rows / 2 * np.log(fit) + np.log(abs(np.diag(factor))).sum() + precisions @ logs**2 / 2
        )
        error = np.square(dual / np.diag(inverse)[:, None]).sum() / total
        tried.append((cost, Lengths(scales, error)))
        return 10 * cost / n_rows, 10 * gradient / n_rows

    starts = np.zeros((len(STARTS), len(precisions)))
    starts[:, :2] = np.log(STARTS)
    scipy.optimize.minimize(
        cost_and_gradient,
        min(starts, key=lambda start: cost_and_gradient(start)[0]),
        jac=True,
        method="L-BFGS-B",
        bounds=[(np.log(LEAST_NOISE), 4)] + [(-8, 3)] * (len(precisions) - 1),
        options={"maxfun": n_steps, "ftol": 1e-4},
    )
    return min(tried, key=lambda pair: pair[0])[1]
