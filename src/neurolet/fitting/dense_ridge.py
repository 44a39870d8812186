"""Ridge regression, with the penalty that does best on rows that it did not learn from."""

from typing import NamedTuple

import numpy as np
import scipy

PENALTIES = 10 ** np.arange(1, -9, -1 / 3)  # as multiples of the features' whole sum of squares
LEAST_EIGENVALUE = 1e-11  # as a share of the largest; less is rounding error
# Large weights that cancel lose digits in float32, and then exports would disagree with the model.
LARGEST_NORM = 60.0


class Solution(NamedTuple):
    weights: np.ndarray  # (features, outputs)
    biases: np.ndarray
    held_out: np.ndarray  # (rows, outputs): each row's answer, as if it had not been learned


def principal_axes(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The squared singular values, largest first, and the right singular vectors as columns."""
    is_wide = matrix.shape[1] > len(matrix)
    gram = matrix @ matrix.T if is_wide else matrix.T @ matrix
    values, vectors = scipy.linalg.eigh(gram, driver="evd", check_finite=False)
    kept = np.flatnonzero(values > LEAST_EIGENVALUE * values[-1])[::-1]
    values = values[kept]
    vectors = vectors[:, kept]
    return values, matrix.T @ (vectors / np.sqrt(values)) if is_wide else vectors


class _Path:
    """The solutions for every penalty, from one decomposition. The intercept is free."""

    def __init__(self, features: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        self._weights = weights[:, None] / weights.sum()
        self._centre = np.average(features, axis=0, weights=weights)
        self._mean = np.average(targets, axis=0, weights=weights)
        scaled = np.sqrt(self._weights) * (features - self._centre)
        self._values, self._axes = principal_axes(scaled)
        self._products = self._axes.T @ (
            scaled.T @ (np.sqrt(self._weights) * (targets - self._mean))
        )
        self._gains = 1 / (self._values + PENALTIES[:, None] * self._values.sum())

    def solution(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        weights = self._axes @ (self._gains[step, :, None] * self._products)
        return weights, self._mean - self._centre @ weights

    def predict(self, features: np.ndarray, learned: np.ndarray | None = None) -> np.ndarray:
        """(penalties, rows, outputs). Given the `learned` targets, it leaves each row out."""
        rotated = (features - self._centre) @ self._axes
        answers = self._mean + rotated @ (self._gains[:, :, None] * self._products)
        if learned is None:
            return answers
        leverages = self._weights * (1 + self._gains @ np.square(rotated).T)[:, :, None]
        return learned - (learned - answers) / np.maximum(1 - leverages, 1e-12)


def solve(
    features: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    folds: np.ndarray | None = None,
    learned: np.ndarray | slice = slice(None),
    basis: np.ndarray | None = None,
) -> Solution:
    """Validate on each of `folds` from 0, or else on each row; then solve for the `learned` rows.

    With a `basis`, the weights are `basis @ v`, and it is v that is penalised.
    """
    features = features if basis is None else features @ basis
    path = _Path(features[learned], targets[learned], weights[learned])
    if folds is None:
        answers = path.predict(features, targets)
    else:
        answers = np.tile(targets, (len(PENALTIES), 1, 1))
        for fold in np.unique(folds[folds >= 0]):
            rest = folds != fold
            part = _Path(features[rest], targets[rest], weights[rest])
            answers[:, ~rest] = part.predict(features[~rest])
    for step in np.argsort(np.square(answers - targets).sum(axis=2) @ weights, kind="stable"):
        found, biases = path.solution(step)
        found = found if basis is None else basis @ found
        if np.linalg.norm(found, axis=0).max() <= LARGEST_NORM:
            break
    return Solution(found, biases, answers[step])
