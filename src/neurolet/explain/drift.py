"""Whether a batch of rows is distributed as the training rows were."""

from typing import NamedTuple

import numpy as np
import scipy

from neurolet.encoding.encoder import Parsed
from neurolet.explain.ranges import marginals_of
from neurolet.model.fitted import FittedModel
from neurolet.model.marginals import Marginals, describe_nonzeros, sampled_columns

PREDICTION = "(prediction)"
MOST_ROWS = 2**15  # of a batch; the training sample is the smaller, and limits what can be told
ODDS = 500  # the likelihood ratio, for each column, that keeps false alarms to about 1 batch in 100
AVERAGING = 0.05  # how far the ensemble's predictions can be from its members' held-out ones
FEWEST_NONZEROS = 30  # whose mean is near enough to normal


class Drift(NamedTuple):
    """How one column differs from training.

    Attributes:
        distance: Kolmogorov and Smirnov's, from 0 to 1: the largest difference between the shares
            of the batch and of training that lie below any value.
        drifted: whether chance cannot explain the difference.
    """

    distance: float
    drifted: bool


def drift(model: FittedModel, X: object) -> dict[str, Drift]:
    """For each used column and for PREDICTION, largest first."""
    encoder = model.encoder
    marginals = marginals_of(model)
    parsed = X if isinstance(X, Parsed) else encoder.parse(X, allow_recoded=True)
    stored = np.hstack([marginals.quantiles, marginals.predictions])
    columns = sampled_columns(model.ensemble, model.head, parsed, MOST_ROWS)[: stored.shape[1]]
    n_predictions = marginals.predictions.shape[1]
    # Levels are numbered by how often training saw them, which flatters the first ones.
    luck = [len(encoder.columns[j].levels) / marginals.n_rows for j in encoder.code_columns]
    luck += [marginals.overfitting + AVERAGING] * n_predictions
    slack = np.r_[np.zeros(len(encoder.number_columns)), luck]
    found = _against_quantiles(marginals, stored, columns, slack)
    if parsed.sparse is not None:
        found = np.hstack([found, _against_nonzeros(marginals, parsed.sparse)])
    origins = np.r_[encoder.number_columns, encoder.code_columns, [-1] * n_predictions]
    origins = np.r_[origins, encoder.sparse_columns].astype(int)
    distances, evidence = totals = np.zeros((2, encoder.n_columns + 1))
    np.maximum.at(totals.T, origins, found.T)
    names = [*(column.name for column in encoder.columns), PREDICTION]
    needed = np.log(ODDS * len(origins))
    order = sorted(set(origins.tolist()), key=lambda j: -distances[j])
    return {names[j]: Drift(round(distances.item(j), 9), bool(evidence[j] > needed)) for j in order}


def _against_quantiles(
    marginals: Marginals, stored: np.ndarray, columns: np.ndarray, slack: np.ndarray
) -> np.ndarray:
    """(2, columns): distance and evidence. Only what the quantiles prove of a difference counts."""
    n_rows = columns.shape[1]
    n_sampled = marginals.n_sampled
    # A trip through float32 must not move a value past its equals.
    spans = np.fmax.reduce(stored / 2) - np.fmin.reduce(stored / 2)
    rounding = np.minimum(1e-7 * abs(stored), 1e-3 * spans)
    under, up_to = np.empty((2, *stored.T.shape))
    for j, column in enumerate(columns):
        under[j] = column.searchsorted(stored[:, j] - rounding[:, j], "left") / n_rows
        up_to[j] = column.searchsorted(stored[:, j] + rounding[:, j], "right") / n_rows
    shares = np.hstack([under, up_to])
    most = marginals.places / n_sampled  # of training can lie under each, and least up to it
    least = most + 1 / n_sampled

    def nearest(slack: np.ndarray) -> np.ndarray:
        return np.hstack([np.minimum(under, most + slack), np.maximum(up_to, least - slack)])

    distances = abs(shares - nearest(np.zeros(1))).max(axis=1)
    return np.stack(
        [distances, _evidence(shares, n_rows, nearest(slack[:, None]), n_sampled).max(1)]
    )


def _against_nonzeros(marginals: Marginals, matrix: "scipy.sparse.csr_array") -> np.ndarray:
    """Of a sparse column, a model keeps only how often it is not 0, and those values' moments."""
    sizes = np.array([[matrix.shape[0]], [marginals.n_rows]])
    shares, means, deviations = np.stack([describe_nonzeros(matrix), marginals.nonzeros], 1)[:3]
    counts = shares * sizes
    variance = (deviations**2 / counts.clip(1)).sum(axis=0) + (1e-6 * means[1]) ** 2 + 1e-300
    moved = (means[0] - means[1]) ** 2 / variance / 2 * (counts.min(axis=0) >= FEWEST_NONZEROS)
    evidence = _evidence(shares[0], matrix.shape[0], shares[1], marginals.n_rows)
    return np.stack([abs(shares[0] - shares[1]), np.maximum(evidence, moved)])


def _evidence(first: np.ndarray, n_first: int, second: np.ndarray, n_second: int) -> np.ndarray:
    """The log likelihood ratio against two samples' shares having one source."""
    pooled = (first * n_first + second * n_second) / (n_first + n_second)
    entropies = [scipy.special.entr([p, 1 - p]).sum(axis=0) for p in (pooled, first, second)]
    return np.tensordot([n_first + n_second, -n_first, -n_second], entropies, 1)
