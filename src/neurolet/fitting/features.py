"""Plain numbers for the members that do not learn their input stage."""

from collections.abc import Sequence

import numpy as np

from neurolet.fitting.table import Table
from neurolet.model.rows import take
from neurolet.network.inputs import InputStage
from neurolet.network.network import Network

DENSE, CURVE, CATEGORY = range(3)
WIDEST_CATEGORY = 64  # more levels get random codes of this length in place of one-hot ones

Layer = tuple[np.ndarray, np.ndarray]  # weights and biases


class Features:
    """The outputs of a fixed input stage, for some of a table's rows.

    A number's rank goes through `n_waves` cosines, each slower one counting for more; one wave is
    much like the rank itself, and none leaves a zero. Categories are one-hot.

    Attributes:
        values: (rows, features).
        columns, kinds: (features,): the table's column that each comes from, and how.
    """

    def __init__(self, table: Table, rows: np.ndarray, n_waves: int) -> None:
        encoder = table.encoder
        self._head = table.head
        self._dtype = table.inputs.dense.dtype
        orders = np.arange(1, max(n_waves, 1) + 1)
        curves = [
            np.cos(np.linspace(0, np.pi, n)[:, None] * orders) / orders * bool(n_waves)
            for n in encoder.n_knots
        ]
        self._tables = curves + [_codes(n_levels) for n_levels in encoder.n_levels]
        shapes = tuple(lookup.shape for lookup in self._tables)
        sparse = (encoder.n_sparse, encoder.n_sparse) if encoder.n_sparse and shapes else None
        n_dense = encoder.n_dense + (0 if sparse else encoder.n_sparse)
        self._tables += [np.eye(encoder.n_sparse)] if sparse else []
        self._stage = InputStage(n_dense, shapes[: len(curves)], shapes[len(curves) :], sparse)
        columns = [
            encoder.dense_columns,
            np.repeat(encoder.curve_columns, len(orders)),
            np.repeat(encoder.embedded_columns, [width for _, width in self._stage.categories]),
            encoder.sparse_columns,
        ]
        self.columns = np.concatenate(columns).astype(int)
        self.kinds = np.repeat([DENSE, CURVE, CATEGORY, DENSE], [len(part) for part in columns])
        reader = self.network(
            "", [(np.zeros((self._stage.width, table.head.n_outputs)), np.zeros(1))]
        )
        units = reader.units(take(table.inputs, rows), n_jobs=1)
        self.values = units[:, : self._stage.width].astype(float)

    def network(
        self, kind: str, layers: Sequence[Layer], activations: str | Sequence[str] = ()
    ) -> Network:
        """The stage, followed by these layers. `kind` goes into its metadata."""
        sizes = [self._stage, *(weights.shape[1] for weights, _ in layers)]
        net = Network(sizes, activations, self._head.output, dtype=self._dtype, random_state=0)
        arrays = [*self._tables, *(weights for weights, _ in layers), *(b for _, b in layers)]
        for view, array in zip((*net.tables, *net.weights, *net.biases), arrays, strict=True):
            view[...] = array
        net.metadata["kind"] = kind
        return net


def _codes(n_levels: int) -> np.ndarray:
    if n_levels <= WIDEST_CATEGORY:
        return np.eye(n_levels)
    signs = np.random.default_rng(n_levels).choice([-1, 1], (n_levels, WIDEST_CATEGORY))
    return signs / np.sqrt(WIDEST_CATEGORY)
