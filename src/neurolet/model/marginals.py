"""Each training column's distribution: its range, and rows drawn from them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy  # which imports scipy.sparse only when it is used

from neurolet import checks
from neurolet.encoding.encoder import Encoder, Parsed
from neurolet.heads.head import Head
from neurolet.model.ensemble import Ensemble
from neurolet.model.rows import HeldOut, slices, take
from neurolet.plain_data import Data

SAMPLE_ROWS = 4096
MOST_OUTPUTS = 32  # whose predictions are described
# Slices of a sorted column, thinner at the ends so that a rare value is not lost.
EDGES = (1 - np.cos(np.linspace(0, np.pi, 49))) / 2
LEVELS = (EDGES[1:] + EDGES[:-1]) / 2


@dataclass(frozen=True)
class Marginals:
    """`quantiles` is (slices, parsed numbers and codes), each sorted by itself, NaN last.
    `predictions` is the same for the first outputs, and `overfitting` their distance from the
    held-out ones.

    `nonzeros` is (5, sparse columns): the share of rows that are not 0, those values' mean and
    deviation, and the lowest and highest value.
    """

    n_rows: int
    quantiles: np.ndarray
    predictions: np.ndarray
    nonzeros: np.ndarray
    overfitting: float = 0.0

    @classmethod
    def of(cls, ensemble: Ensemble, head: Head, parsed: Parsed, held_out: HeldOut | None) -> Self:
        columns = sampled_columns(ensemble, head, parsed, SAMPLE_ROWS)
        n_inputs = parsed.numbers.shape[1] + parsed.codes.shape[1]
        quantiles, predictions = np.hsplit(columns[:, _places(columns.shape[1])].T, [n_inputs])
        overfitting = 0.0
        if held_out and len(held_out.rows):
            logits = held_out.logits[:: len(held_out.rows) // SAMPLE_ROWS + 1]
            below = (head.mean(logits)[:, None, :MOST_OUTPUTS] <= predictions).mean(axis=0)
            overfitting = round(abs(below.T - LEVELS).max().item(), 2)
        nonzeros = describe_nonzeros(parsed.sparse)
        return cls(len(parsed.numbers), quantiles, predictions, nonzeros, overfitting)

    @property
    def n_sampled(self) -> int:
        return min(self.n_rows, SAMPLE_ROWS)

    @property
    def places(self) -> np.ndarray:
        """Where the quantiles were in the sorted sample."""
        return _places(self.n_sampled)

    def rows(self, encoder: Encoder, count: int) -> Parsed:
        """Made-up rows, whose columns are drawn apart from one another."""
        random = np.random.default_rng(0)
        places = EDGES.searchsorted((np.arange(count) + 0.5) / count) - 1
        cells = random.permuted(self.quantiles[places], axis=0)
        numbers, codes = np.hsplit(cells, [len(encoder.number_columns)])
        if not self.nonzeros.size:
            return Parsed(numbers, codes.astype(np.int32))
        share, mean, deviation, low, high = self.nonzeros
        counts = (count * share + random.random(len(share))).astype(int).clip(0, count)
        columns = np.repeat(np.arange(len(share)), counts)
        # Each column takes a run of rows, so no cell is drawn twice.
        rows = (np.arange(len(columns)) + random.integers(count, size=len(share))[columns]) % count
        values = random.normal(mean[columns], deviation[columns]).clip(low[columns], high[columns])
        matrix = scipy.sparse.csr_array((values, (rows, columns)), (count, len(share)))
        return Parsed(numbers, codes.astype(np.int32), matrix)

    def to_data(self) -> Data:
        return dict(vars(self))

    @classmethod
    def from_data(cls, data: Data, encoder: Encoder, head: Head) -> Self:
        quantiles = np.array(data["quantiles"], float)
        predictions = np.array(data["predictions"], float).reshape(len(quantiles), -1)
        nonzeros = checks.finite("the sparse columns' summary", data["nonzeros"], float)
        n_numbers = len(encoder.number_columns)
        n_codes = len(encoder.code_columns)
        shapes = (len(EDGES) - 1, n_numbers + n_codes), (5, encoder.n_sparse)
        if (quantiles.shape, nonzeros.shape) != shapes or predictions.shape[1] > min(
            head.n_outputs, MOST_OUTPUTS
        ):
            raise ValueError("the columns' quantiles do not match the encoder")
        most = [len(encoder.columns[j].levels) for j in encoder.code_columns]
        codes = quantiles[:, n_numbers:]
        if not ((codes >= 0) & (codes <= most)).all() or (nonzeros[[0, 2]] < 0).any():
            raise ValueError("the columns' quantiles are out of range")
        overfitting = checks.number("overfitting", data.get("overfitting", 0))
        n_rows = checks.whole("n_rows", data["n_rows"])
        return cls(n_rows, quantiles, predictions, nonzeros, overfitting)


def sampled_columns(ensemble: Ensemble, head: Head, parsed: Parsed, most_rows: int) -> np.ndarray:
    """(numbers, codes and predictions; rows) of a sample, with each column sorted by itself."""
    n_rows = len(parsed.numbers)
    most_rows = min(n_rows, most_rows)
    some = take(parsed, np.random.default_rng(0).choice(n_rows, most_rows, replace=False))
    parts = (take(some, rows) for rows in slices(most_rows, head.n_outputs))
    predicted = [head.mean(ensemble.logits(part, 1))[:, :MOST_OUTPUTS].copy() for part in parts]
    columns = np.hstack([some.numbers, some.codes, np.vstack(predicted)]).T.copy()
    columns.sort(axis=1)
    return columns


def _places(n_sampled: int) -> np.ndarray:
    return (LEVELS * n_sampled).astype(int)


def describe_nonzeros(matrix: "scipy.sparse.csr_array | None") -> np.ndarray:
    if matrix is None:
        return np.empty((5, 0))
    n_rows, width = matrix.shape
    columns = matrix.indices
    counts = np.bincount(columns, minlength=width)
    values = matrix.data.clip(-1e100, 1e100)  # so that the squares are finite
    mean = np.bincount(columns, values, width) / counts.clip(1)
    variance = np.bincount(columns, (values - mean[columns]) ** 2, width) / counts.clip(1)
    low, high = (bound(axis=0).toarray().ravel() for bound in (matrix.min, matrix.max))
    return np.stack([counts / n_rows, mean, np.sqrt(variance), low, high])


def training_range(encoder: Encoder) -> np.ndarray:
    """(2, parsed numbers): each one's lowest and highest value."""
    columns = [encoder.columns[j] for j in encoder.number_columns]
    return np.array([[c.low for c in columns], [c.high for c in columns]], float)


def distance_beyond(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """How far outside each value is, in lengths of the range; 0 inside it and for NaN."""
    with np.errstate(over="ignore", invalid="ignore"):
        length = np.where(high > low, high - low, np.maximum(abs(low), 1))
        return np.fmax(np.fmax(low - values, values - high) / length, 0)


def furthest_beyond(numbers: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Each row's largest `distance_beyond`, (rows, 1)."""
    rows, columns = np.divmod(np.flatnonzero((numbers < low) | (numbers > high)), len(low))
    furthest = np.zeros(len(numbers))
    np.maximum.at(
        furthest, rows, distance_beyond(numbers[rows, columns], low[columns], high[columns])
    )
    return furthest[:, None]


def range_of_others(numbers: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The training range, with each end that one row alone set drawn in to the next value.

    A training row is about as far beyond this as it would be beyond the range if it were new.
    """
    if len(numbers) > 2**16:  # then hardly any new row is beyond the range
        return ends
    inner = np.full(ends.shape, np.nan)
    for end, next_value, extreme in zip(ends, inner, (np.fmin, np.fmax), strict=True):
        counts = np.zeros(len(end), int)
        for part in slices(len(numbers), len(end)):
            at_end = numbers[part] == end
            counts += at_end.sum(axis=0)
            others = np.where(at_end, np.nan, numbers[part])
            extreme(next_value, extreme.reduce(others, axis=0), out=next_value)
        np.copyto(next_value, end, where=counts != 1)
    # A column that only one row varies would have been left out without it.
    return np.where(inner[0] < inner[1], inner.clip(*ends), ends)
