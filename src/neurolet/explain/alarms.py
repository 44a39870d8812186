"""The columns behind a detector's score."""

from functools import cache

import numpy as np
import scipy

from neurolet.encoding.lagged import MOST_LAGS
from neurolet.explain.contributions import Contributions
from neurolet.model.fitted import FittedModel
from neurolet.model.rows import take

CELLS_AT_ONCE = 2**22


def score_contributions(model: FittedModel, X: object) -> Contributions:
    """Reconstruction-based contributions, scaled to add up to the score's fall from its peak.

    A column's share is how much of that fall a change to it alone could undo. Unlike a Shapley
    value, that does not blame the columns that are merely correlated with a faulty one.
    """
    (net,) = model.ensemble.networks
    parsed = model.ensemble.parse(X)
    whitenings = np.hsplit(net.weights[0], net.sizes[-1])
    biases = np.split(net.biases[0], net.sizes[-1])
    origins = _unit_origins(model)
    directions = cache(lambda cluster: _directions(whitenings[cluster], origins))
    values = np.zeros((len(parsed.numbers), model.encoder.n_columns))
    clusters = np.zeros(len(values), int)
    step = CELLS_AT_ONCE // sum(net.sizes) + 1
    for start in range(0, len(values), step):
        first = max(start - MOST_LAGS, 0)
        inputs = model.ensemble.encode(take(parsed, slice(first, start + step)))
        units = net.units(inputs, n_jobs=model.n_jobs)[start - first :]
        nearest = clusters[start : start + step] = units[:, -net.sizes[-1] :].argmax(axis=1)
        for cluster in np.unique(nearest):
            rows = np.flatnonzero(nearest == cluster)
            z = units[rows, : net.sizes[0]] @ whitenings[cluster] + biases[cluster]
            basis, columns = directions(cluster)
            shares = np.square(z @ basis)
            shares *= (-0.5 * np.square(z).sum(axis=1) / shares.sum(axis=1).clip(1e-300))[:, None]
            np.add.at(values, (start + rows[:, None], columns), shares)
    names = [column.name for column in model.encoder.columns]
    return Contributions(values, net.biases[-1][clusters], names, clusters)


def _directions(whitening: np.ndarray, origins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Orthonormal bases of where each column can move a whitened row, and each vector's column."""
    columns = np.unique(origins)
    bases = [scipy.linalg.orth(whitening[origins == column].T) for column in columns]
    return np.hstack(bases), columns.repeat([basis.shape[1] for basis in bases])


def _unit_origins(model: FittedModel) -> np.ndarray:
    """The user's column behind each unit of the input stage."""
    encoder = model.encoder
    (net,) = model.ensemble.networks
    embedded = np.repeat(encoder.embedded_columns, [width for _, width in net.stage.categories])
    sparse = encoder.sparse_columns
    for table in net.views("sparse"):
        sparse = sparse[abs(table).argmax(axis=0)]
    return np.concatenate([encoder.dense_columns, embedded, sparse]).astype(int)
