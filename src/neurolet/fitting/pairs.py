"""Choosing the pairs of columns whose combinations say more than each does alone."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from neurolet.encoding.crosses import Cross, Pair
from neurolet.encoding.encoder import Encoder, Parsed
from neurolet.encoding.levels import FEWEST_ROWS

MANY_LEVELS = 200  # with fewer, a network learns a column and its interactions as well by itself
MOST_TRIED = 250
MOST_INPUTS = 80  # that all the pairs' effects and counts may give a network
BINS = 64  # of a number
PRIOR_ROWS = 10  # a combination with so many rows is about half believed
CLEAR_SCORE = 2.5  # standard deviations
# Residuals understate a pair of categories of which one nearly implies the other. Where several
# pairs are clear, such ones are worth having too.
SEVERAL = 5
DOUBTFUL_SCORE = -5.0


def choose_pairs(
    encoder: Encoder, parsed: Parsed, residuals: np.ndarray, numbers: np.ndarray
) -> Cross:
    """The pairs whose combinations' rows agree best in their (rows, outputs) `residuals`.

    Each is a category of many levels with another category, or with one of the columns `numbers`.
    """
    squares = np.square(residuals).sum(axis=1)
    scored = []
    for j, other, edges, keys in islice(_candidates(encoder, parsed, numbers), MOST_TRIED):
        distinct, cells, counts = np.unique(keys, return_inverse=True, return_counts=True)
        trust = (counts >= FEWEST_ROWS) / (counts + PRIOR_ROWS)
        sizes = np.bincount(cells, squares)
        agreement = sum(np.bincount(cells, own) ** 2 for own in residuals.T) - sizes
        variance = 2 * (sizes**2 - np.bincount(cells, squares**2)) / residuals.shape[1]
        score = trust @ agreement / np.sqrt(abs(trust**2 @ variance) + 1e-30)
        if score > (CLEAR_SCORE if len(edges) else DOUBTFUL_SCORE) and trust.any():
            scored.append((-score, j, other, distinct[counts >= FEWEST_ROWS], edges))
    clear = [entry for entry in scored if -entry[0] > CLEAR_SCORE]
    best = sorted(clear if len(clear) < SEVERAL else scored)[
        : MOST_INPUTS // (residuals.shape[1] + 1)
    ]
    return Cross.of(sorted(Pair(*entry[1:]) for entry in best))


def _candidates(
    encoder: Encoder, parsed: Parsed, numbers: np.ndarray
) -> Iterator[tuple[int, int, np.ndarray, np.ndarray]]:
    """Each pair's columns, its edges, and each row's key; pairs of categories come first."""
    codes = dict(zip(encoder.code_columns.tolist(), parsed.codes.T.astype(np.int64), strict=True))
    many = [j for j in codes if len(encoder.listed[j].levels) > MANY_LEVELS]
    for other in [*codes, *numbers.tolist()]:
        edges = np.empty(0)
        if (second := codes.get(other)) is None:
            x = parsed.numbers[:, encoder.number_columns.searchsorted(other)]
            if not len(present := np.sort(x[~np.isnan(x)])):
                continue
            edges = np.unique(present[np.arange(BINS) * len(present) // BINS])
            second = np.where(np.isnan(x), 0, edges.searchsorted(x, "right"))
        for j in many:
            if j < other or other not in many:
                yield j, other, edges, codes[j] + (len(encoder.listed[j].levels) + 1) * second
