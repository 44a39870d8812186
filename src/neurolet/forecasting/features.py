"""From a table and its outputs to what a forecaster's networks read."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neurolet import checks
from neurolet.encoding.encoder import Parsed
from neurolet.forecasting.lags import Lags
from neurolet.forecasting.timeline import Grid, Stamps, Timeline
from neurolet.heads.reading import as_array
from neurolet.io.cells import cells_of
from neurolet.io.kinds import NUMBER, Spelling
from neurolet.network.inputs import Inputs

LARGEST_OUTPUT = 100.0  # standard deviations: an unstable run ends here, and not in infinity


class History(NamedTuple):
    """Where each series ends. Its outputs are scaled: (y or log y - centre) / scale."""

    names: list[str]
    times: np.ndarray  # (series,)
    outputs: np.ndarray  # (series, lags, outputs)
    inputs: np.ndarray  # (series, lags, lagged inputs), encoded
    centres: np.ndarray  # (series, outputs)
    scales: np.ndarray  # (series, outputs)


@dataclass(frozen=True, eq=False)
class Features:
    """The dense inputs are the encoder's, then their windows, then the outputs' taps.

    Attributes:
        lagged: The encoder's dense outputs whose past is read too.
        trends, ceilings: Those that are times, and where they stay after the end of training.
        floors: (outputs,) the least value of an output whose logarithm is taken; else 0.
        limits: (2, outputs) the least and the most that a scaled output can be.
    """

    timeline: Timeline
    lags: Lags
    lagged: np.ndarray
    trends: np.ndarray
    ceilings: np.ndarray
    floors: np.ndarray
    limits: np.ndarray

    @property
    def n_dense(self) -> int:
        n_windows = self.lags.n_input_windows * len(self.lagged)
        return self.timeline.encoder.n_dense + n_windows + len(self.lags.edges) * len(self.floors)

    def before(self, places: np.ndarray) -> np.ndarray:
        """(places, lags), the oldest first."""
        return places[:, None] + np.arange(-self.lags.count, 0)

    def inputs(self, parsed: Parsed, grid: Grid, history: np.ndarray | None = None) -> Inputs:
        """For each place. A missing step has the inputs of the next row, at its own time."""
        encoder = self.timeline.encoder
        sparse = None if parsed.sparse is None else parsed.sparse[grid.rows]
        placed = Parsed(parsed.numbers[grid.rows], parsed.codes[grid.rows], sparse)
        early = (grid.places[grid.rows] - np.arange(len(grid.rows))) * self.timeline.step
        placed.numbers[:, encoder.number_columns == self.timeline.time] -= early[:, None]
        dense, *others = encoder.encode(placed)
        dense[:, self.trends] = np.minimum(dense[:, self.trends], self.ceilings)
        if history is not None:
            dense[self.before(grid.firsts)[..., None], self.lagged] = history
        dense = np.hstack([dense, self.lags.of_inputs(dense[:, self.lagged])])
        return Inputs(np.pad(dense, [(0, 0), (0, self.n_dense - dense.shape[1])]), *others)

    def outputs(self, y: np.ndarray, grid: Grid) -> np.ndarray:
        """(places, outputs), not yet scaled. A missing one follows its neighbours and season."""
        values = np.full((len(grid.rows), y.shape[1]), np.nan)
        values[grid.places] = y
        logged = self.floors > 0
        values[:, logged] = np.log(np.maximum(values[:, logged], self.floors[logged]))
        season = max((1, *self.lags.seasons))
        phases = grid.series * season + grid.steps % season
        for column in values.T:
            known = np.flatnonzero(column == column)
            usual = grid.means(column[:, None], column == column)[grid.series, 0]
            counts = np.bincount(phases[known], minlength=season * len(grid.firsts))
            sums = np.bincount(phases[known], (column - usual)[known], len(counts))
            usual += (sums / np.maximum(counts, 1))[phases]
            first = known[np.searchsorted(known, grid.firsts)][grid.series]
            last = known[np.searchsorted(known, grid.lasts, "right") - 1][grid.series]
            nearest = np.arange(len(column)).clip(first, last)
            column[:] = usual + np.interp(nearest, known, (column - usual)[known])
        return values

    def own_scaling(self, outputs: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
        """Each series' mean, and its usual change over the shortest season (0 if it has none)."""
        season = (*self.lags.seasons, 1)[0]
        centres = grid.means(outputs, grid.steps >= 0)
        scales = grid.means(abs(outputs - np.roll(outputs, season, axis=0)), grid.steps >= season)
        return centres, scales * (scales > 1e-9 * abs(centres))

    def history(
        self, stamps: Stamps, grid: Grid, y: np.ndarray, inputs: Inputs, scaling: tuple
    ) -> History:
        """A series with times ends at its last known output, so that the rest can be forecast."""
        is_timed = self.timeline.time is not None
        counted = (y == y).any(axis=1) | (not is_timed)
        ends = np.zeros(len(grid.firsts), np.int64)
        np.maximum.at(ends, stamps.series[counted], grid.places[counted])
        past = self.before(ends + 1)
        centres, scales = scaling
        outputs = (self.outputs(y, grid)[past] - centres[:, None]) / scales[:, None]
        times = stamps.times[grid.rows[ends]] * is_timed
        lagged = inputs.dense[past[..., None], self.lagged]
        return History(stamps.names, times, outputs.astype(np.float32), lagged, centres, scales)


def read_outputs(y: object, stamps: Stamps) -> np.ndarray:
    """float64 (rows, outputs), with NaN for what is missing."""
    array = as_array(y)  # type: ignore[arg-type]
    if len(array) != len(stamps.series):
        raise ValueError(f"y has {len(array)} rows, but X has {len(stamps.series)}")
    columns = [cells_of("y", column) for column in array.reshape(len(array), -1).T]
    values = np.array([cells.numbers("y", NUMBER, Spelling())[0] for cells in columns], float).T
    checks.finite("y", np.where(values == values, values, 0), np.float32)
    for column in values.T:
        for i in np.flatnonzero(np.bincount(stamps.series, column == column) == 0):
            of_series = f" of the series {stamps.names[i]!r}" * bool(stamps.names[i])
            raise ValueError(f"y is missing in every row{of_series}")
    return values
