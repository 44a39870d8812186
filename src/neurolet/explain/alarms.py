"""The columns behind a detector's score."""

import numpy as np

from neurolet.encoding.lagged import MOST_LAGS
from neurolet.explain.contributions import Contributions
from neurolet.model.fitted import FittedModel
from neurolet.model.rows import take

CELLS_AT_ONCE = 2**22


def score_contributions(model: FittedModel, X: object) -> Contributions:
    """Shapley values from the mean of each row's cluster, which are exact for a quadratic form."""
    encoder = model.encoder
    (net,) = model.ensemble.networks
    width = net.sizes[0]
    whitenings = np.hsplit(net.weights[0], net.sizes[-1])
    biases = np.split(net.biases[0], net.sizes[-1])
    means = [np.linalg.lstsq(w.T, -b)[0] for w, b in zip(whitenings, biases, strict=True)]
    origins = _unit_origins(model)
    parsed = model.ensemble.parse(X)
    values = np.zeros((len(parsed.numbers), encoder.n_columns))
    clusters = np.zeros(len(values), int)
    step = CELLS_AT_ONCE // sum(net.sizes) + 1
    for start in range(0, len(values), step):
        first = max(start - MOST_LAGS, 0)
        inputs = model.ensemble.encode(take(parsed, slice(first, start + step)))
        units = net.units(inputs, n_jobs=model.n_jobs)[start - first :]
        nearest = clusters[start : start + step] = units[:, -net.sizes[-1] :].argmax(axis=1)
        for cluster in np.unique(nearest):
            rows = np.flatnonzero(nearest == cluster)
            distances = units[rows, :width] - means[cluster]
            shares = -0.5 * distances * (distances @ whitenings[cluster] @ whitenings[cluster].T)
            np.add.at(values, (start + rows[:, None], origins), shares)
    names = [column.name for column in encoder.columns]
    return Contributions(values, net.biases[-1][clusters], names, clusters)


def _unit_origins(model: FittedModel) -> np.ndarray:
    """The user's column behind each unit of the input stage."""
    encoder = model.encoder
    (net,) = model.ensemble.networks
    embedded = np.repeat(encoder.embedded_columns, [width for _, width in net.stage.categories])
    sparse = encoder.sparse_columns
    for table in net.views("sparse"):
        sparse = sparse[abs(table).argmax(axis=0)]
    return np.concatenate([encoder.dense_columns, embedded, sparse]).astype(int)
