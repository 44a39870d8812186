"""Asking a model about rows that are partly one row and partly another.

A cell is a row's whole value in one of the user's columns, however many features that has.
"""

from collections.abc import Iterator

import numpy as np

from neurolet.encoding.encoder import Encoder, Parsed
from neurolet.explain.first_sums import FirstSums, is_worthwhile
from neurolet.model.fitted import FittedModel
from neurolet.model.rows import slices, take

Pieces = Iterator[tuple[slice, np.ndarray]]


def used_columns(encoder: Encoder) -> np.ndarray:
    return np.unique(np.r_[encoder.number_columns, encoder.code_columns, encoder.sparse_columns])


def row_size(parsed: Parsed) -> int:
    """How many values a row holds, on average."""
    stored = 0 if parsed.sparse is None else parsed.sparse.nnz // max(len(parsed.numbers), 1) + 1
    return parsed.numbers.shape[1] + parsed.codes.shape[1] + stored


def differences(encoder: Encoder, first: Parsed, second: Parsed) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of the cells that differ, row by row."""
    both_missing = np.isnan(first.numbers) & np.isnan(second.numbers)
    masks = [(first.numbers != second.numbers) & ~both_missing, first.codes != second.codes]
    if first.sparse is not None:
        masks.append(first.sparse != second.sparse)
    origins = encoder.number_columns, encoder.code_columns, encoder.sparse_columns
    cells = []
    for mask, columns in zip(masks, origins, strict=False):
        rows, places = mask.nonzero()
        cells.append(rows.astype(np.int64) * encoder.n_columns + columns[places])
    rising = np.sort(np.concatenate(cells))
    return np.divmod(rising[np.diff(rising, prepend=-1) > 0], encoder.n_columns)


class Swapper:
    def __init__(self, model: FittedModel) -> None:
        self._model = model
        networks = model.ensemble.networks if is_worthwhile(model.ensemble) else ()
        self._first_sums = [FirstSums(net, model.encoder, model.n_jobs) for net in networks]

    def logits(
        self,
        hosts: Parsed,
        donors: Parsed,
        rows: np.ndarray,
        columns: np.ndarray,
        ranks: np.ndarray | None = None,
        givers: np.ndarray | None = None,
    ) -> Pieces:
        """Piece by piece, for each `hosts[rows[i]]` given its donor's `columns[i]`.

        `rows` rise. With `ranks`, a row is also given every column of a lower rank than that one;
        `columns` must then hold all in which it differs from its donor, in the order of rank.
        Its donor is the same row of `donors`, or else row `givers[i]`.
        """
        givers = rows if givers is None else givers
        if self._first_sums:
            yield from self._by_first_sums(hosts, donors, rows, givers, columns, ranks is not None)
            return
        model = self._model
        encoder = model.encoder
        is_given = np.equal if ranks is None else np.less_equal
        ranks = np.arange(encoder.n_columns) if ranks is None else ranks
        for part in slices(len(rows), max(row_size(hosts), row_size(donors), model.head.n_outputs)):
            host = take(hosts, rows[part])
            donor = take(donors, givers[part])
            limits = ranks[columns[part], None]
            for own, other, origins in zip(
                host, donor, (encoder.number_columns, encoder.code_columns), strict=False
            ):
                np.copyto(own, other, where=is_given(ranks[origins], limits))
            if host.sparse is not None:
                for side, wanted in ((host.sparse, False), (donor.sparse, True)):
                    of_values = limits.repeat(np.diff(side.indptr))
                    side.data *= (
                        is_given(ranks[encoder.sparse_columns[side.indices]], of_values) == wanted
                    )
                host = host._replace(sparse=host.sparse + donor.sparse)
            yield part, model.logits(host)

    def _by_first_sums(
        self,
        hosts: Parsed,
        donors: Parsed,
        rows: np.ndarray,
        givers: np.ndarray,
        columns: np.ndarray,
        cumulative: bool,
    ) -> Pieces:
        ensemble = self._model.ensemble
        n_hosts = len(hosts.numbers)
        swaps_each = len(rows) // max(n_hosts, 1)
        # A host's inputs count for less, since the weights must be read again for each piece.
        width = max(n.sizes[0] // 8 + max(n.sizes[1:]) * swaps_each for n in ensemble.networks)
        for some in slices(n_hosts, width):
            part = slice(*rows.searchsorted([some.start, some.stop]))
            if part.start == part.stop:
                continue
            giving, places = np.unique(givers[part], return_inverse=True)
            sides = ensemble.encode(take(hosts, some)), ensemble.encode(take(donors, giving))
            cells = rows[part] - some.start, places, columns[part]
            each = [member.logits(*sides, *cells, cumulative) for member in self._first_sums]
            yield part, np.tensordot(ensemble.mixing, each, 1)
