"""From a user's rows to an ensemble's raw outputs."""

from typing import Any

import numpy as np

from neurolet import checks
from neurolet.estimators.problem import take
from neurolet.network.network import Network
from neurolet.tables.encoder import Encoder, Parsed

ROWS_AT_ONCE = 1 << 15


class Predictor:
    """raw = Σ mixing[i] × (the last layer's sums in networks[i])."""

    def __init__(self, encoder: Encoder, networks: list[Network], mixing: Any) -> None:
        self.encoder, self.networks = encoder, networks
        self.mixing = checks.finite("mixing", mixing, float)
        if self.mixing.shape != (len(networks),) or not networks:
            raise ValueError("there must be at least one network, and a mixing weight for each")
        for net in networks:
            stage = net.stage
            columns = stage.dense + (stage.sparse[0] if stage.sparse else 0)
            takes = (
                columns,
                tuple(n for n, _ in stage.curves),
                tuple(n for n, _ in stage.categories),
            )
            if takes != (encoder.n_dense + encoder.n_sparse, encoder.n_knots, encoder.n_levels):
                raise ValueError("a network's inputs do not match the encoder's outputs")

    def raw(self, X: Any, n_jobs: int | None = None) -> np.ndarray:
        """float64 (rows, outputs), for anything that the encoder reads or has already parsed."""
        parsed = X if isinstance(X, Parsed) else self.encoder.parse(X)
        raw = np.zeros((len(parsed.numbers), self.networks[0].sizes[-1]))
        for start in range(0, len(raw), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            inputs = self.encoder.encode(take(parsed, rows), self.networks[0].dtype)
            for net, share in zip(self.networks, self.mixing, strict=True):
                raw[rows] += share * net.predict(inputs, raw=True, n_jobs=n_jobs)
        return raw
