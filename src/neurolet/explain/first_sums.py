"""Swapping a wide table's cells without predicting each whole row again.

The first layer's sums have a term for each input unit, and each unit follows from one column.
So a swapped cell changes a few terms, however many columns there are.
"""

import numpy as np
import scipy

from neurolet.encoding.crosses import Cross
from neurolet.encoding.encoder import Encoded, Encoder
from neurolet.encoding.numbers import Product
from neurolet.model.ensemble import Ensemble
from neurolet.network.network import Network

WIDE = 64  # columns; with fewer, whole rows are as quick


def is_worthwhile(ensemble: Ensemble) -> bool:
    encoder = ensemble.encoder
    return (
        len(encoder.number_columns) + len(encoder.code_columns) >= WIDE
        and not (
            encoder.n_sparse or encoder.has_exposure or any(map(encoder.block, (Product, Cross)))
        )
        and sum(net.sizes[0] - 2 * net.sizes[1] for net in ensemble.networks) > 0
        and not any(net.structure.has_shortcuts for net in ensemble.networks)
    )


class FirstSums:
    """One network, cut in two after its first layer's sums."""

    def __init__(self, net: Network, encoder: Encoder, n_jobs: int | None) -> None:
        self.net = net
        self.rest = _after_first_sums(net)
        self.n_jobs = n_jobs
        self.weights = net.weights[0]
        self.biases = net.biases[0]
        looked_up = np.r_[encoder.curve_columns, encoder.embedded_columns]
        widths = [shape[1] for *_, shape in net.stage.tables]
        columns = np.r_[encoder.dense_columns, np.repeat(looked_up, widths)]
        units = np.arange(len(columns))
        self.units_of = scipy.sparse.csr_array(  # (the user's columns, input units)
            (np.ones(len(units)), (columns, units)), (encoder.n_columns, len(units))
        )

    def logits(
        self,
        hosts: Encoded,
        donors: Encoded,
        rows: np.ndarray,
        givers: np.ndarray,
        columns: np.ndarray,
        cumulative: bool,
    ) -> np.ndarray:
        """For each `hosts[rows[i]]` given `donors[givers[i], columns[i]]`.

        If `cumulative`, a row keeps the cells that it was given before.
        """
        inputs = slice(self.net.sizes[0])
        own, other = (self.net.units(X, n_jobs=self.n_jobs)[:, inputs] for X in (hosts, donors))
        changes = self.units_of[columns]
        counts = np.diff(changes.indptr)
        units = changes.indices
        before = own[rows.repeat(counts), units]
        changes.data = other[givers.repeat(counts), units] - before
        steps = changes @ self.weights
        if cumulative:
            for run in np.split(steps, np.flatnonzero(np.diff(rows)) + 1):
                run[:] = run.cumsum(axis=0, dtype=float)
        steps += (own @ self.weights + self.biases)[rows]
        return self.rest.predict(steps, raw=True, n_jobs=self.n_jobs)


def _after_first_sums(net: Network) -> Network:
    """A copy whose first layer passes on the sums that it is given."""
    width = net.sizes[1]
    names = net.activations
    rest = Network([width, *net.sizes[1:]], names[:-1], names[-1], dtype=net.dtype, random_state=0)
    rest.weights[0][...] = np.eye(width)
    rest.biases[0][...] = 0
    later = rest.parameters[width * (width + 1) :]
    later[:] = net.parameters[len(net.parameters) - len(later) :]
    return rest
