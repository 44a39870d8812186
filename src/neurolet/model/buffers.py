"""One thread's working memory for prediction, so that a call allocates next to nothing."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import typeof

from neurolet.encoding.encoder import Encoder, read_only_matrix
from neurolet.encoding.features import encode_rows
from neurolet.kernels.compiler import compiled
from neurolet.kernels.forward import predict_rows
from neurolet.network.inputs import check_inputs
from neurolet.network.network import Network
from neurolet.network.prediction import forward_scratch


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
        self._sums = np.zeros((len(networks), n_rows, first.sizes[-1]), first.dtype)
        self._parsed = (
            read_only_matrix(self._numbers, float),
            read_only_matrix(self._codes, np.int32),
        )
        self._encoding = encoder.features, encoder.run, encoder.knots, *encoded[:3]
        rows = check_inputs(encoded, first.stage, first.dtype)[0]  # views of `encoded`
        self._passes = [
            (
                (net.compiled, rows, 0),
                (
                    True,
                    net.structure.first_units[-2],
                    sums,
                    *forward_scratch(net.structure, net.dtype),
                ),
            )
            for net, sums in zip(networks, self._sums, strict=True)
        ]
        before, after = self._passes[0]
        self._encode = _entry(encode_rows, *self._parsed, 0, *self._encoding)
        self._predict = _entry(predict_rows, *before, 0, *after)
        self._mix = _entry(_mix, self._sums, mixing, self._numbers)

    def run(self, numbers: np.ndarray, codes: np.ndarray | None, raw: np.ndarray) -> bool:
        """Fill `raw`, and say whether all numbers, in and out, were finite."""
        n_rows = len(raw)
        self._numbers[:n_rows] = numbers
        if codes is not None:
            self._codes[:n_rows] = codes
        if self._encode(*self._parsed, n_rows, *self._encoding):
            return False
        for before, after in self._passes:
            self._predict(*before, n_rows, *after)
        return self._mix(self._sums, self._mixing, raw)


def _entry(kernel: Any, *arguments: Any) -> Callable[..., Any]:
    """A kernel for exactly these types. Finding them at each call would cost more than a row."""
    return kernel.compile(tuple(map(typeof, arguments)))


@compiled(allocates=False)
def _mix(sums: np.ndarray, mixing: np.ndarray, raw: np.ndarray) -> bool:
    finite = True
    for row in range(raw.shape[0]):
        for j in range(raw.shape[1]):
            total = 0.0
            for i in range(len(mixing)):
                total += mixing[i] * sums[i, row, j]
            raw[row, j] = total
            finite &= total - total == 0
    return finite
