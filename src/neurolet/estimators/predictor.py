"""From a user's rows to an ensemble's raw outputs."""

from typing import Any

import numpy as np

from neurolet import checks
from neurolet.encoding.encoder import Encoder, Parsed
from neurolet.estimators.bench import Bench
from neurolet.estimators.problem import take
from neurolet.kernels.layout import BLOCK
from neurolet.network.network import Network
from neurolet.network.prediction import WORK_IN_A_CALL, threads_for, work_per_row
from neurolet.parallel import Team

ROWS_AT_ONCE = 1 << 15
NUMBERS_ON_A_BENCH = 1 << 16  # so that they stay in the cache


class Predictor:
    """raw = Σ mixing[i] × (the last layer's sums in networks[i])."""

    def __init__(self, encoder: Encoder, networks: list[Network], mixing: Any) -> None:
        self.encoder = encoder
        self.networks = networks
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
            if (net.dtype, net.sizes[-1]) != (networks[0].dtype, networks[0].sizes[-1]):
                raise ValueError("the networks differ in their outputs or their dtype")
        self._n_outputs = networks[0].sizes[-1]
        self._work = sum(work_per_row(net.structure) for net in networks)
        width = len(encoder.features) + len(networks) * self._n_outputs + 1
        blocks = min(NUMBERS_ON_A_BENCH // width, WORK_IN_A_CALL // self._work) // BLOCK
        self._bench_rows = BLOCK * max(1, blocks)
        all_numbers = len(encoder.number_columns) == encoder.n_columns
        self._array_shape = (encoder.n_columns,) if all_numbers else None
        self._idle: list[Bench] = []  # small benches, kept for the next small call

    def __reduce__(self) -> tuple[Any, ...]:
        return Predictor, (self.encoder, self.networks, self.mixing)

    def raw(self, X: Any, n_jobs: int | None = None) -> np.ndarray:
        """float64 (rows, outputs), for anything that the encoder reads or has already parsed."""
        if (
            type(X) is np.ndarray
            and X.shape[1:] == self._array_shape
            and X.dtype.kind == "f"
            and len(X)
        ):
            numbers = X
            codes = None
        else:
            parsed = X if isinstance(X, Parsed) else self.encoder.parse(X)
            if self.encoder.n_sparse:
                return self._raw_of_sparse(parsed, n_jobs)
            numbers = parsed.numbers
            codes = parsed.codes
        raw = np.empty((len(numbers), self._n_outputs))
        if len(raw) <= BLOCK:
            try:
                bench = self._idle.pop()
            except IndexError:
                bench = self._new_bench(BLOCK)
            finite = bench.run(numbers, codes, raw)
            self._idle.append(bench)
        else:
            finite = self._fill(numbers, codes, raw, n_jobs)
        if not finite:
            if not isinstance(X, Parsed):
                self.encoder.parse(X)  # names an infinite value, if that is the cause
            raise ValueError("X has values so far from the training data that the model overflows")
        return raw

    def _new_bench(self, n_rows: int) -> Bench:
        return Bench(self.encoder, self.networks, self.mixing, n_rows)

    def _fill(self, numbers: np.ndarray, codes: Any, raw: np.ndarray, n_jobs: int | None) -> bool:
        n_threads = threads_for(len(raw) * self._work, n_jobs)
        step = min(self._bench_rows, -(-len(raw) // (BLOCK * n_threads)) * BLOCK)
        starts = list(range(0, len(raw), step))
        finite = []
        queue = iter(starts)

        def work(_: int) -> None:
            bench = self._new_bench(step)
            for start in queue:
                rows = slice(start, start + step)
                some_codes = None if codes is None else codes[rows]
                finite.append(bench.run(numbers[rows], some_codes, raw[rows]))

        with Team(n_threads) as team:
            team.run(work, abort=starts.clear)
        return all(finite)

    def _raw_of_sparse(self, parsed: Parsed, n_jobs: int | None) -> np.ndarray:
        raw = np.zeros((len(parsed.numbers), self._n_outputs))
        for start in range(0, len(raw), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            inputs = self.encoder.encode(take(parsed, rows), self.networks[0].dtype)
            for net, share in zip(self.networks, self.mixing, strict=True):
                raw[rows] += share * net.predict(inputs, raw=True, n_jobs=n_jobs)
        return raw
