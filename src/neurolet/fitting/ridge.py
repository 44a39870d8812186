"""Sparse ridge regression for all folds at once, with a penalty for each group of columns."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import scipy

from neurolet.kernels.compiler import compiled

N_FOLDS = 10
STEPS = 25  # of conjugate gradients; more change the held-out error by under 0.1%
N_UPDATES = 4  # of the penalties
TUNING_STEPS = 8  # between two updates
MOST_CHANGE = 10  # of a penalty, in one update
N_PROBES = 2
SOLVED_AT_ONCE = 2**24  # coefficients


class Problem(NamedTuple):
    """Some rows, in float32. `folds` are below N_FOLDS."""

    matrix: "scipy.sparse.csr_array"
    targets: np.ndarray  # (rows, outputs)
    weights: np.ndarray
    folds: np.ndarray


def tune(
    problem: Problem, groups: np.ndarray, penalties: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each group's penalty by MacKay's evidence updates, and the residuals.

    The updates need the number of well-determined coefficients in each group. That is a trace,
    which is estimated by fitting random signs beside the targets.
    """
    matrix, targets, weights, _ = problem
    n_rows = np.count_nonzero(weights)
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (len(weights), N_PROBES))
    right = matrix.T @ np.hstack([signs * np.sqrt(weights)[:, None], targets * weights[:, None]])
    squares = matrix.power(2).T @ weights
    whole = [problem._replace(folds=np.ones_like(problem.folds))]  # fold 0 leaves out no row
    solution = np.zeros_like(right[:, None])
    for update in range(N_UPDATES):
        n_steps = TUNING_STEPS * (1 if update else 2)
        solution = _solve(whole, penalties[groups], squares, right[:, None], solution, n_steps)
        probes, coefficients = np.hsplit(solution[:, 0], [N_PROBES])
        shares = (right[:, :N_PROBES] * probes).mean(axis=1)
        determined = np.bincount(groups, shares, len(penalties)).clip(0)
        sizes = np.bincount(groups, np.square(coefficients).mean(axis=1), len(penalties))
        residuals = targets - matrix @ coefficients
        freedom = max(n_rows - determined.sum(), n_rows / 20)
        noise = weights @ np.square(residuals).mean(axis=1) / freedom + 1e-6
        # One made-up coefficient of the present prior's size steadies a small group.
        wanted = noise * (determined + 1) / (sizes + noise / penalties)
        penalties = wanted.clip(penalties / MOST_CHANGE, penalties * MOST_CHANGE)
    return penalties, residuals


def fit_folds(problems: Iterable[Problem], penalties: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fit without each fold in turn, in passes over `problems`, with a penalty for each column.

    Returns:
        The (columns, folds, outputs) coefficients, and the (columns, folds) weighted sums of the
        columns' squares: for a column of 0 and 1, how many rows have it.
    """
    right = squares = np.zeros(1, np.float32)
    for matrix, targets, weights, folds in problems:
        shares = weights[:, None] * (folds[:, None] != np.arange(N_FOLDS))
        squares = squares + matrix.power(2).T @ shares
        right = right + np.dstack([matrix.T @ (shares * y[:, None]) for y in targets.T])
    # Each starts from zero. From the fit to all rows, it would keep some of the fold's targets.
    solutions = [
        _solve(problems, penalties, squares.mean(axis=1), part, np.zeros(part.shape, "f4"), STEPS)
        for part in np.array_split(right, min(right.size // SOLVED_AT_ONCE + 1, right.shape[2]), 2)
    ]
    return np.dstack(solutions), squares


def _solve(
    problems: Iterable[Problem],
    penalties: np.ndarray,
    squares: np.ndarray,
    right: np.ndarray,
    start: np.ndarray,
    n_steps: int,
) -> np.ndarray:
    """Preconditioned conjugate gradients, on (columns, folds, outputs) right-hand sides."""
    penalties = penalties.astype(np.float32)[:, None]
    scaling = 1 / (squares[:, None] + penalties)

    def times(vectors: np.ndarray) -> np.ndarray:
        product = penalties * vectors
        for matrix, _, weights, folds in problems:
            parts = matrix.indptr, matrix.indices, matrix.data
            _add_gram_product(*parts, weights, folds, right.shape[2], vectors, product)
        return product

    def dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij->j", first, second) + np.float32(1e-20)

    solution = start.reshape(len(start), -1).copy()
    residual = right.reshape(solution.shape) - (times(solution) if start.any() else 0)
    direction = scaling * residual
    size = dot(residual, direction)
    for _ in range(n_steps):
        product = times(direction)
        step = size / dot(direction, product)
        solution += step * direction
        residual -= step * product
        scaled = scaling * residual
        before = size
        size = dot(residual, scaled)
        direction *= size / before
        direction += scaled
    return solution.reshape(right.shape)


@compiled
def _add_gram_product(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    folds: np.ndarray,
    n_outputs: int,
    vectors: np.ndarray,
    product: np.ndarray,
) -> None:
    """product += Xᵀ W X vectors, where a row counts for nothing in its own fold's vectors."""
    width = vectors.shape[1]
    sums = np.empty(width, np.float32)
    for row in range(len(weights)):
        sums[:] = 0
        for place in range(starts[row], starts[row + 1]):
            column = np.uint32(columns[place])
            value = values[place] * weights[row]
            for i in range(width):
                sums[i] += value * vectors[column, i]
        sums[folds[row] * n_outputs : (folds[row] + 1) * n_outputs] = 0
        for place in range(starts[row], starts[row + 1]):
            column = np.uint32(columns[place])
            value = values[place]
            for i in range(width):
                product[column, i] += value * sums[i]
