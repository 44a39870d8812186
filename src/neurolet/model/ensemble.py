"""From a user's rows to the weighted sum of the members' logits."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from neurolet import checks
from neurolet.encoding.encoder import Encoded, Encoder, Parsed
from neurolet.encoding.lagged import MOST_LAGS
from neurolet.kernels.layout import BLOCK
from neurolet.model.buffers import Buffers, Sparse
from neurolet.model.rows import take
from neurolet.network.inputs import Inputs, InputStage, check_inputs
from neurolet.network.network import Network
from neurolet.network.prediction import WORK_IN_A_CALL, threads_for, work_per_row
from neurolet.parallel import Team
from neurolet.training.history import History

UNBUFFERED_ROWS = 1 << 15
BUFFERED_NUMBERS = 1 << 16  # so that they stay in the cache


@dataclass(frozen=True)
class Member:
    """A network of any shape, its weight in the sum, and the fold that it did not learn from."""

    network: Network
    weight: float = 1.0
    history: History = field(default_factory=History)
    fold: int | None = None


class Ensemble:
    """An encoder, and members that are known to fit it. The members cannot be replaced."""

    def __init__(self, encoder: Encoder, members: Iterable[Member]) -> None:
        self.encoder = encoder
        self.members = tuple(members)
        self.networks = tuple(member.network for member in self.members)
        self.mixing = checks.finite("mixing", [member.weight for member in self.members], float)
        self.mixing.flags.writeable = False
        shared = {(net.dtype, net.sizes[-1], net.output) for net in self.networks}
        if len(shared) != 1 or self.mixing.ndim != 1:
            raise ValueError("a model needs networks that agree in their outputs and their dtype")
        self.dtype, self.n_outputs, self.output = shared.pop()
        if not all(_reads(net, encoder) for net in self.networks):
            raise ValueError("a network's inputs do not match the encoder's outputs")
        self._work = sum(work_per_row(net.structure) for net in self.networks)
        all_numbers = len(encoder.number_columns) == encoder.n_columns and not encoder.uncompiled
        self._array_shape = (encoder.n_columns,) if all_numbers else None
        self._idle: list[Buffers] = []  # small ones, kept for the next small call

    def __reduce__(self) -> tuple:
        return Ensemble, (self.encoder, self.members)

    def parse(self, X: object) -> Parsed:
        return X if isinstance(X, Parsed) else self.encoder.parse(X)

    def encode(self, parsed: Parsed) -> Encoded:
        return self.encoder.encode(parsed, self.dtype)

    def member_logits(self, inputs: Encoded | Inputs, n_jobs: int | None = 1) -> np.ndarray:
        """(members, rows, outputs), before their weights."""
        return np.array([net.predict(inputs, raw=True, n_jobs=n_jobs) for net in self.networks])

    def logits(self, X: object, n_jobs: int | None = None) -> np.ndarray:
        """float64 (rows, outputs), for anything that the encoder reads or has already parsed."""
        is_array = type(X) is np.ndarray and X.shape[1:] == self._array_shape
        if is_array and isinstance(X, np.ndarray) and X.dtype.kind == "f" and len(X):
            numbers = X
            codes = sparse = None
        else:
            parsed = self.parse(X)
            if self.encoder.uncompiled:
                return self._unbuffered_logits(parsed, n_jobs) + self.encoder.offsets(
                    parsed.numbers
                )
            numbers = parsed.numbers
            codes = parsed.codes
            sparse = self._sparse(parsed) if self.encoder.n_sparse else None
        logits = np.empty((len(numbers), self.n_outputs))
        if len(logits) <= BLOCK:
            try:
                buffers = self._idle.pop()
            except IndexError:
                buffers = self._new_buffers(BLOCK)
            finite = buffers.run(numbers, codes, sparse, logits)
            self._idle.append(buffers)
        else:
            finite = self._fill(numbers, codes, sparse, logits, n_jobs)
        if not finite:
            self.parse(X)  # names an infinite value, if that is the cause
            raise ValueError("X has values so far from the training data that the model overflows")
        return logits + self.encoder.offsets(numbers) if self.encoder.has_exposure else logits

    def _sparse(self, parsed: Parsed) -> Sparse:
        matrix = self.encoder.encode_sparse(parsed, self.dtype)
        return check_inputs(matrix, InputStage(self.encoder.n_sparse), self.dtype)[0][3:6]

    def _new_buffers(self, n_rows: int) -> Buffers:
        return Buffers(self.encoder, list(self.networks), self.mixing, n_rows)

    def _fill(
        self,
        numbers: np.ndarray,
        codes: np.ndarray | None,
        sparse: Sparse,
        logits: np.ndarray,
        n_jobs: int | None,
    ) -> bool:
        encoder = self.encoder
        n_threads = threads_for(len(logits) * self._work, n_jobs)
        n_inputs = encoder.n_dense + len(encoder.n_knots) + len(encoder.n_levels)
        width = n_inputs + len(self.members) * self.n_outputs + 1
        n_blocks = min(BUFFERED_NUMBERS // width, WORK_IN_A_CALL // self._work) // BLOCK
        step = BLOCK * min(max(1, n_blocks), -(-len(logits) // (BLOCK * n_threads)))
        starts = list(range(0, len(logits), step))
        queue = iter(starts)
        finite = []

        def work(_: int) -> None:
            buffers = self._new_buffers(step)
            for start in queue:
                rows = slice(start, start + step)
                some_codes = None if codes is None else codes[rows]
                some_sparse = sparse and (*sparse[:2], sparse[2][start:])
                finite.append(buffers.run(numbers[rows], some_codes, some_sparse, logits[rows]))

        with Team(n_threads) as team:
            team.run(work, abort=starts.clear)
        return all(finite)

    def _unbuffered_logits(self, parsed: Parsed, n_jobs: int | None) -> np.ndarray:
        logits = np.zeros((len(parsed.numbers), self.n_outputs))
        for start in range(0, len(logits), UNBUFFERED_ROWS):
            stop = start + UNBUFFERED_ROWS
            first = max(start - MOST_LAGS, 0)  # a block may read the rows before
            each = self.member_logits(self.encode(take(parsed, slice(first, stop))), n_jobs)
            logits[start:stop] = (self.mixing[:, None, None] * each).sum(axis=0)[start - first :]
        return logits


def _reads(net: Network, encoder: Encoder) -> bool:
    stage = net.stage
    n_columns = stage.dense + (stage.sparse[0] if stage.sparse else 0)
    n_knots = tuple(n for n, _ in stage.curves)
    n_levels = tuple(n for n, _ in stage.categories)
    given = encoder.n_dense + encoder.n_sparse, encoder.n_knots, encoder.n_levels
    return (n_columns, n_knots, n_levels) == given
