"""Asking a model about rows that are partly one row and partly another.

A table here is one matrix: a `Parsed`'s numbers and codes side by side, or else its CSR matrix.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from neurolet.encoding.encoder import Encoder, Parsed
from neurolet.estimators.explain.first_sums import FirstSums, is_worthwhile
from neurolet.estimators.predictor import Predictor

CELLS_AT_ONCE = 1 << 19


def as_table(parsed: Parsed) -> Any:
    if parsed.sparse is not None:
        return sparse.csr_array(parsed.sparse)
    return np.hstack([parsed.numbers, parsed.codes])


def origins(encoder: Encoder) -> np.ndarray:
    """Which of the user's columns each column of a table is."""
    return np.r_[encoder.number_columns, encoder.code_columns, : encoder.n_sparse].astype(int)


def row_size(table: Any) -> int:
    """How many cells a row holds, on average."""
    return table.nnz // max(table.shape[0], 1) + 1 if sparse.issparse(table) else table.shape[1]


def parts(count: int, cells_each: int) -> Iterator[slice]:
    """Slices of range(count) that each take a bounded amount of memory."""
    step = CELLS_AT_ONCE // max(cells_each, 1) + 1
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def differences(first: Any, second: Any) -> tuple[np.ndarray, ...]:
    """The rows and columns of the cells that differ, row by row."""
    if sparse.issparse(first):
        return (first != second).nonzero()
    return np.nonzero((first != second) & ~(np.isnan(first) & np.isnan(second)))


class Prober:
    def __init__(self, predictor: Predictor, n_jobs: int | None) -> None:
        self.predictor = predictor
        self.n_jobs = n_jobs
        self.n_outputs = predictor.networks[0].sizes[-1]

    def raw(self, table: Any) -> np.ndarray:
        if sparse.issparse(table):
            nothing = np.empty((table.shape[0], 0))
            return self.predictor.raw(Parsed(nothing, nothing.astype(np.int32), table), self.n_jobs)
        return self.predictor.raw(self._parsed(table), self.n_jobs)

    def _parsed(self, table: np.ndarray) -> Parsed:
        numbers, codes = np.hsplit(table, [len(self.predictor.encoder.number_columns)])
        return Parsed(numbers, codes.astype(np.int32))

    def swapped(
        self,
        hosts: Any,
        donors: Any,
        rows: np.ndarray,
        columns: np.ndarray,
        ranks: np.ndarray | None = None,
        givers: np.ndarray | None = None,
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Raw outputs, part by part, for each `hosts[rows[i]]` given its donor's `columns[i]`.

        `rows` rise. With `ranks`, a row is also given every column of a lower rank than that one;
        `columns` must then hold all in which it differs from its donor, in the order of rank.
        Its donor is the same row of `donors`, or else row `givers[i]`.
        """
        givers = rows if givers is None else givers
        if is_worthwhile(self.predictor):
            yield from self._by_first_sums(hosts, donors, rows, givers, columns, ranks is not None)
            return
        taken = np.equal if ranks is None else np.less_equal
        ranks = np.arange(hosts.shape[1]) if ranks is None else ranks
        for part in parts(len(rows), max(row_size(hosts), row_size(donors), self.n_outputs)):
            host = hosts[rows[part]]
            donor = donors[givers[part]]
            limits = ranks[columns[part]]
            if sparse.issparse(host):
                for side, wanted in ((host, False), (donor, True)):
                    of_cells = np.repeat(limits, np.diff(side.indptr))
                    side.data *= taken(ranks[side.indices], of_cells) == wanted
                yield part, self.raw(host + donor)
            else:
                yield part, self.raw(np.where(taken(ranks, limits[:, None]), donor, host))

    @cached_property
    def _first_sums(self) -> list[FirstSums]:
        predictor = self.predictor
        return [FirstSums(net, predictor.encoder, self.n_jobs) for net in predictor.networks]

    def _by_first_sums(
        self, hosts: Any, donors: Any, rows: Any, givers: Any, columns: Any, cumulative: bool
    ) -> Iterator[tuple[slice, np.ndarray]]:
        encoder = self.predictor.encoder
        net = self.predictor.networks[0]
        for_a_row = net.sizes[0] + max(net.sizes[1:]) * len(rows) // max(len(hosts), 1)
        for some in parts(len(hosts), for_a_row):
            part = slice(*rows.searchsorted([some.start, some.stop]))
            if part.start == part.stop:
                continue
            giving, places = np.unique(givers[part], return_inverse=True)
            own, other = (
                encoder.encode(self._parsed(X), net.dtype) for X in (hosts[some], donors[giving])
            )
            cells = rows[part] - some.start, places, origins(encoder)[columns[part]]
            raws = [member.raw(own, other, *cells, cumulative) for member in self._first_sums]
            yield part, np.tensordot(self.predictor.mixing, raws, 1)
