"""Telling counts, costs and prices from targets that merely happened to be positive."""

import numpy as np

FEWEST_ROWS = 30  # fewer show no shape
LEAST_SKEW = 0.5
LEAST_VARIATION = 0.4  # the deviation over the mean; with less, zero is too far away to matter
MANY_ZEROS = 0.1  # with this share of them, half the skew will do
LARGEST_USUAL_COUNT = 10


def piles_up(values: np.ndarray) -> bool:
    """Whether each column of (rows, targets) is never negative and piles up near zero."""
    if len(values) < FEWEST_ROWS or values.min() < 0:
        return False
    shares = values / np.maximum(values.max(axis=0), 1e-300)  # so that cubes do not overflow
    mean = shares.mean(axis=0)
    deviation = shares.std(axis=0)
    if not deviation.all():
        return False
    skew = np.mean(((shares - mean) / deviation) ** 3, axis=0)
    noise = np.sqrt(6 / len(values))  # the skew that a symmetric target shows by chance
    skewed = (skew > max(LEAST_SKEW, 2.5 * noise)) & (deviation > LEAST_VARIATION * mean)
    zeros = (values == 0).mean(axis=0)
    return bool((skewed | (zeros > MANY_ZEROS) & (skew > LEAST_SKEW / 2)).all())


def rarity_of(values: np.ndarray) -> float:
    """The deviation over the mean, if most targets are zero; else 0."""
    if not 0 < np.count_nonzero(values > 0) < values.size / 2:
        return 0.0
    sizes = abs(values)
    return float((sizes / np.maximum(sizes.mean(axis=0), 1e-300)).std())


def deviance_for(values: np.ndarray) -> str:
    """Tweedie's for costs that are mostly zero, whose few large values Poisson's would chase."""
    if not rarity_of(values):
        return "poisson"
    positive = values[values > 0]
    are_counts = (positive % 1 == 0).all() and np.median(positive) <= LARGEST_USUAL_COUNT
    return "poisson" if are_counts else "tweedie"
