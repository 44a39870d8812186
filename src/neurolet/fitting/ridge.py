"""Sparse ridge regression for all folds at once, with a penalty for each group of columns."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import scipy

from neurolet.kernels.compiler import compiled
from neurolet.kernels.vectors import broadcast, lanes, load, spread, store
from neurolet.network.memory import allocate

N_FOLDS = 16  # they lie side by side in vector registers, so all cost about as much as one
STEPS = 25  # of conjugate gradients; more did not lower the held-out error
N_UPDATES = 4  # of the penalties
TUNING_STEPS = 8  # between two updates
MOST_CHANGE = 10  # of a penalty, in one update
FEWEST_PROBES = 2
# By each fit, for a row in each fold. The last is for a row in none.
IS_LEARNED = 1 - np.eye(N_FOLDS + 1, N_FOLDS, dtype=np.float32)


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
    which is estimated by fitting random signs in the places that the targets leave free.
    """
    matrix, targets, weights, folds = problem
    targets = targets[:, : N_FOLDS - FEWEST_PROBES]
    n_outputs = targets.shape[1]
    n_rows = np.count_nonzero(weights)
    shape = len(weights), N_FOLDS - n_outputs
    signs = np.random.default_rng(0).integers(2, size=shape, dtype=np.int8) * 2 - 1
    right = matrix.T @ np.hstack([targets * weights[:, None], signs * np.sqrt(weights)[:, None]])
    squares = matrix.power(2).T @ weights
    whole = [problem._replace(folds=np.full_like(folds, N_FOLDS))]
    solution = None
    for update in range(N_UPDATES):
        n_steps = TUNING_STEPS * (1 if update else 2)
        solution = _solve(whole, penalties[groups], squares, right, n_steps, solution)
        coefficients = solution[:, :n_outputs]
        shares = (right * solution)[:, n_outputs:].mean(axis=1)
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
    squares = np.zeros((len(penalties), N_FOLDS), np.float32)
    rights: np.ndarray = np.zeros((1, *squares.shape), np.float32)
    for matrix, targets, weights, folds in problems:
        shares = weights[:, None] * IS_LEARNED[folds]
        squares += matrix.power(2).T @ shares
        rights = rights + np.array([matrix.T @ (shares * y[:, None]) for y in targets.T])
    # Each starts from zero. From the fit to all rows, it would keep some of the fold's targets.
    mean_squares = squares.mean(axis=1)
    solutions = [_solve(problems, penalties, mean_squares, right, STEPS) for right in rights]
    return np.dstack(solutions), squares


def _solve(
    problems: Iterable[Problem],
    penalties: np.ndarray,
    squares: np.ndarray,
    right: np.ndarray,
    n_steps: int,
    start: np.ndarray | None = None,
) -> np.ndarray:
    """Preconditioned conjugate gradients, for (columns, N_FOLDS) right-hand sides."""
    penalties = penalties.astype(np.float32)[:, None]
    scaling = 1 / (squares[:, None] + penalties)
    direction = allocate(right.size, right.dtype)[: right.size].reshape(right.shape)
    product = allocate(right.size, right.dtype)[: right.size].reshape(right.shape)

    def multiply() -> None:
        np.multiply(penalties, direction, out=product)
        for matrix, _, weights, folds in problems:
            parts = matrix.indptr, matrix.indices, matrix.data, weights, folds
            _add_gram_product(*parts, IS_LEARNED.ravel(), direction.ravel(), product.ravel())

    def dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij->j", first, second) + np.float32(1e-20)

    if start is not None:
        direction[:] = start
        multiply()
    solution = direction.copy()
    residual = right - product
    direction[:] = scaling * residual
    size = dot(residual, direction)
    for _ in range(n_steps):
        multiply()
        step = size / dot(direction, product)
        solution += step * direction
        residual -= step * product
        scaled = scaling * residual
        before = size
        size = dot(residual, scaled)
        direction *= size / before
        direction += scaled
    return solution


@compiled(allocates=False)
def _add_gram_product(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    folds: np.ndarray,
    is_learned: np.ndarray,
    vectors: np.ndarray,
    product: np.ndarray,
) -> None:
    """product += Xᵀ W X vectors, where a row counts for nothing in its own fold's vector."""
    for row in range(len(weights)):
        for lane in range(0, N_FOLDS, lanes(vectors)):
            sums = spread(vectors, 0.0)
            for place in range(starts[row], starts[row + 1]):
                sums += broadcast(values, place) * load(vectors, columns[place] * N_FOLDS + lane)
            sums *= broadcast(weights, row) * load(is_learned, folds[row] * N_FOLDS + lane)
            for place in range(starts[row], starts[row + 1]):
                at = columns[place] * N_FOLDS + lane
                store(product, at, load(product, at) + broadcast(values, place) * sums)
