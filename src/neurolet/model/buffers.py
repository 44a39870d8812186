"""One thread's working memory for prediction, so that a call allocates next to nothing."""

from collections.abc import Callable

import numpy as np
import scipy
from numba import typeof
from numba.core.dispatcher import Dispatcher

from neurolet.encoding.encoder import Encoder, read_only_matrix
from neurolet.encoding.kernel import encode_rows
from neurolet.kernels.compiler import compiled
from neurolet.kernels.forward import predict_rows
from neurolet.kernels.layout import InputRows
from neurolet.network.inputs import check_inputs
from neurolet.network.network import Network
from neurolet.network.prediction import forward_scratch

Sparse = tuple[np.ndarray, ...] | None  # the sparse fields of checked `InputRows`


class Buffers:
    """Takes up to `n_rows` parsed rows through an encoder and networks that are known to match."""

    def __init__(
        self, encoder: Encoder, networks: list[Network], mixing: np.ndarray, n_rows: int
    ) -> None:
        first = networks[0]
        self._mixing = mixing
        self._numbers = np.zeros((n_rows, len(encoder.number_columns)))
        self._codes = np.zeros((n_rows, len(encoder.code_columns)), np.int32)
        encoded = encoder.allocate(n_rows, first.dtype)
        self._each = np.zeros((len(networks), n_rows, first.sizes[-1]), first.dtype)
        self._parsed = (
            read_only_matrix(self._numbers, float),
            read_only_matrix(self._codes, np.int32),
        )
        self._encoding = *encoder.table, *encoded[:3]
        if encoder.n_sparse:
            encoded = encoded._replace(sparse=scipy.sparse.csr_array((n_rows, encoder.n_sparse)))
        for stage in {net.stage for net in networks}:
            self._rows = check_inputs(encoded, stage, first.dtype)[0]  # views of `encoded`
        self._passes = []  # each network, and its arguments after the rows
        for net, logits in zip(networks, self._each, strict=True):
            scratch = forward_scratch(net.structure, net.dtype)
            outputs = True, net.structure.first_units[-2], logits
            self._passes.append((net.compiled, outputs + scratch))
        self._calls: list[tuple] = []  # kept, since making them is a tenth of a single row's time
        self._n_rows = 0
        after = self._passes[0][1]
        self._encode = _entry(encode_rows, *self._parsed, 0, *self._encoding)
        self._predict = _entry(predict_rows, first.compiled, self._rows, 0, 0, *after)
        self._mix = _entry(_mix, self._each, mixing, self._numbers)

    def run(
        self, numbers: np.ndarray, codes: np.ndarray | None, sparse: Sparse, logits: np.ndarray
    ) -> bool:
        """Fill `logits`, and say whether all numbers, in and out, were finite."""
        n_rows = len(logits)
        self._numbers[:n_rows] = numbers
        if codes is not None:
            self._codes[:n_rows] = codes
        if self._encode(*self._parsed, n_rows, *self._encoding):
            return False
        if sparse:
            self._rows = InputRows._make((*self._rows[:3], *sparse, *self._rows[6:]))
        if sparse or n_rows != self._n_rows:
            self._calls = [(net, self._rows, 0, n_rows, *after) for net, after in self._passes]
            self._n_rows = n_rows
        for arguments in self._calls:
            self._predict(*arguments)
        return bool(self._mix(self._each, self._mixing, logits))


def _entry(kernel: Dispatcher, *arguments: object) -> Callable[..., int]:
    """A kernel for exactly these types. Finding them at each call would cost more than a row."""
    return kernel.compile(tuple(map(typeof, arguments)))


@compiled(allocates=False)
def _mix(each: np.ndarray, mixing: np.ndarray, logits: np.ndarray) -> bool:
    finite = True
    for row in range(logits.shape[0]):
        for j in range(logits.shape[1]):
            total = 0.0
            for i in range(len(mixing)):
                total += mixing[i] * each[i, row, j]
            logits[row, j] = total
            finite &= total - total == 0
    return finite
