"""What a forecaster reads of the past: means over windows that widen as they go back."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from neurolet.encoding.numbers import PERIODS

REACH = 64  # steps back, seasons aside
MOST_SEASONS_BACK = 4
LONGEST_SEASON = 400  # steps; a longer one is left to the calendar's curves
FEWEST_SEASONS = 2.5
MOST_LAGGED_INPUTS = 128
CLEAR_CORRELATION = 0.4


@dataclass(frozen=True)
class Lags:
    """Window i is the mean of lags `edges[i] + 1` to `edges[i + 1]`.

    Attributes:
        n_input_windows: how many of the windows the known inputs get too.
        seasons: their lengths in steps, shortest first.
        spread: the usual size of a window of outputs, less the level.
    """

    edges: tuple[int, ...]
    n_input_windows: int
    seasons: tuple[int, ...]
    spread: float = 1.0

    @classmethod
    def choose(cls, length: int, seasons: tuple[int, ...], n_inputs: int) -> Self:
        """For series of this usual length. Around each season back, single steps count."""
        reach = max(seasons) if seasons else np.clip(length // 8, 2, REACH)
        edges = {0, *(2 ** np.arange(int(np.log2(reach)) + 1)).tolist()}
        for season in seasons:
            most = MOST_SEASONS_BACK if season == seasons[-1] and season < 100 else 2
            for back in range(np.clip(length // (3 * season), 1, most) + 1):
                edges |= set(range(max(0, back * season - 1), back * season + 4))
        n_windows = min(sum(0 < e <= REACH for e in edges), MOST_LAGGED_INPUTS // max(n_inputs, 1))
        return cls(tuple(sorted(edges)), n_windows, seasons)

    @property
    def count(self) -> int:
        return self.edges[-1]

    @cached_property
    def windows(self) -> np.ndarray:
        """(windows, count), the oldest lag first."""
        lags = np.arange(self.count, 0, -1)
        edges = np.array(self.edges)[:, None]
        return ((edges[:-1] < lags) & (lags <= edges[1:])) / np.diff(edges, axis=0)

    @cached_property
    def taps(self) -> np.ndarray:
        """(windows + 1, count): each window less the level, and then the level."""
        season = (*self.seasons, 1)[0]
        level = (np.arange(self.count, 0, -1) <= season) / season
        return np.vstack([(self.windows - level) / self.spread, level])

    def of_inputs(self, inputs: np.ndarray) -> np.ndarray:
        """(rows, windows × inputs), for rows that have their history before them."""
        sums = np.cumsum(inputs, axis=0, dtype=float) - inputs
        edges = self.edges[: self.n_input_windows + 1]
        means = [
            (np.roll(sums, near, axis=0) - np.roll(sums, far, axis=0)) / (far - near)
            for near, far in zip(edges, edges[1:], strict=False)
        ]
        return np.hstack([inputs[:, :0], *means], dtype=np.float32)

    def smoothers(self) -> list[np.ndarray]:
        """Exponential smoothing of the level and of a season, as (count,) weights of the past."""
        weights = []
        for season, fading in [(0, 0), *((s, f) for s in self.seasons for f in (0.5, 0.75, 1))]:
            seasonal = np.eye(1, self.count + 1)[0]
            n_back = min((self.count - 3) // season, MOST_SEASONS_BACK) if season else 0
            seasonal[season * np.arange(1, n_back + 1)] = -_fading(fading, n_back)
            for memory in (0, 0.3, 0.5, 0.7, 0.85, 0.95):
                level = np.r_[1, -_fading(memory, self.count - n_back * season)]
                weights.append(-np.convolve(seasonal, level)[self.count : 0 : -1])
        return weights


def _fading(ratio: float, count: int) -> np.ndarray:
    weights = float(ratio) ** np.arange(count)
    return weights / weights.sum()


def calendar_seasons(step: float, length: int) -> tuple[int, ...]:
    """The day, week and year, in steps of so many seconds. Each is a multiple of the last."""
    seasons = [1]
    for period in PERIODS:
        season = round(period / step / seasons[-1]) * seasons[-1]
        if 1 < season <= min(LONGEST_SEASON, length / FEWEST_SEASONS):
            seasons.append(season)
    return tuple(seasons[1:])


def evident_seasons(changes: np.ndarray, length: int) -> tuple[int, ...]:
    """The first lag at which changes from step to step clearly repeat, if there is one."""
    n_known = max(int(np.count_nonzero(changes == changes)), 1)
    changes = np.nan_to_num(changes[: 2**16] - np.nansum(changes) / n_known)
    least = max(CLEAR_CORRELATION, 2.5 / n_known**0.5)  # what chance alone would hardly give
    lags = range(int(min(LONGEST_SEASON, length / FEWEST_SEASONS)) + 2)
    sums = np.array([changes[lag:] @ changes[: len(changes) - lag] for lag in lags])
    inner = sums[2:-1]
    peaks = np.where((inner > sums[1:-2]) & (inner >= sums[3:]), inner, 0)
    clear = peaks > max(least * sums[0], 0.9 * peaks.max(initial=0))
    return tuple((np.flatnonzero(clear)[:1] + 2).tolist())
