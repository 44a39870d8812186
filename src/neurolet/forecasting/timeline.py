"""From rows in any order to series of even steps."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from neurolet.encoding.encoder import Encoder
from neurolet.encoding.parsing import positions_in
from neurolet.encoding.sources import Source, source_of
from neurolet.io.cells import Cells
from neurolet.io.kinds import DATE
from neurolet.io.spellings import DAY
from neurolet.io.zones import LOCAL, offsets_in

HOUR = DAY / 24
MONTH = 365.2425 * DAY / 12
UNITS = {" month(s)": MONTH, " day(s)": DAY, " hour(s)": HOUR, " second(s)": 0}
JITTER = 0.02  # of a step: how far a clock may be off
MOST_STEPS_A_ROW = 20  # sparser times are taken for irregular ones
MOST_STEPS_BRIDGED = 10**6  # between a history and its future, so that a wrong year is refused


class Stamps(NamedTuple):
    """Each row's series, as an index into `names`, and its time."""

    names: list[str]
    series: np.ndarray
    times: np.ndarray


class Grid(NamedTuple):
    """Series end to end, a place for each step, with room for a history before each."""

    places: np.ndarray  # (rows,) of the user's rows
    rows: np.ndarray  # (places,) the user's row that is there, or else the next
    series: np.ndarray  # (places,)
    firsts: np.ndarray  # (series,) the first place after the history
    lasts: np.ndarray  # (series,)

    @property
    def steps(self) -> np.ndarray:
        """(places,) counted from the first of the series."""
        return np.arange(len(self.rows)) - self.firsts[self.series]

    def means(self, values: np.ndarray, counted: np.ndarray) -> np.ndarray:
        """(series, columns) of (places, columns), over the `counted` places; 0 if none are."""
        sums = np.add.reduceat(np.where(counted[:, None], values, 0), self.firsts)
        return sums / np.maximum(np.add.reduceat(counted, self.firsts, dtype=int), 1)[:, None]


@dataclass(frozen=True)
class Timeline:
    """The positions of the time and series columns, and the step, in seconds for dates."""

    encoder: Encoder
    time: int | None
    series: int | None
    step: float = 1.0

    @property
    def is_dated(self) -> bool:
        return self.time is not None and self.encoder.columns[self.time].kind == DATE

    def stamps(self, X: object) -> Stamps:
        """With no time column, each series' rows are its steps 1, 2, 3..."""
        source = source_of(X)
        names = np.array([""])
        series = np.zeros(source.shape[0], np.int64)
        if self.series is not None:
            texts, index = self._cells(source, self.series).indexed()
            names, series = np.unique(np.array([*texts, ""], object)[index], return_inverse=True)
            self._refuse(self.series, names[series] == "", "is missing")
        if self.time is None:
            ranks = np.argsort(np.argsort(series, kind="stable"))
            times = ranks - np.searchsorted(np.sort(series), series) + 1
        else:
            column = self.encoder.columns[self.time]
            cells = self._cells(source, self.time)
            times, spelling = cells.read(column.name, column.kind, column.spelling, 0)
            zone = column.spelling.zone  # instants step evenly, where a local clock may not
            if (spelling.zone == LOCAL) != (zone == LOCAL) and column.kind == DATE:
                clock = zone == LOCAL
                offsets = offsets_in(spelling.zone if clock else zone, times)
                times = times + offsets if clock else times - offsets_in(zone, times - offsets)
            self._refuse(self.time, ~np.isfinite(times), "is missing")
        return Stamps(names.tolist(), series, times.astype(float))

    def with_step(self, stamps: Stamps) -> Self:
        """The step is the usual small gap: a whole number of months, if its length varies."""
        order = np.lexsort((stamps.times, stamps.series))
        gaps = np.diff(stamps.times[order])[np.diff(stamps.series[order]) == 0]
        if not gaps.any():
            return self
        small = np.quantile(gaps[gaps > 0], 0.2, method="lower")
        usual = gaps[abs(gaps - small) <= 0.12 * small]
        step = float(np.median(usual))
        months = round(step / MONTH) * (self.is_dated and np.ptp(usual) > 2 * HOUR)
        return replace(self, step=float(months * MONTH) or step)

    def grid(self, stamps: Stamps, n_lags: int, ends: np.ndarray | None = None) -> Grid:
        """With `ends`, the time of each series' last known step, the series go on from those."""
        order = np.lexsort((stamps.times, stamps.series))
        unsorted = np.argsort(order)
        series = stamps.series[order]
        times = stamps.times[order]
        opens = np.diff(series, prepend=-1) > 0
        gaps = times - np.roll(times, 1)
        gaps[opens] = self.step if ends is None else times[opens] - ends
        counts = np.rint(gaps / self.step)
        most = MOST_STEPS_A_ROW * len(times) + MOST_STEPS_BRIDGED * (ends is not None)
        off = (abs(gaps - counts * self.step) > self._slack) | (counts < 1)
        unit = next((u for u, size in UNITS.items() if self.is_dated and size <= self.step), "")
        step = f"{self.step / (UNITS.get(unit) or 1):g}{unit}"
        cure = "in one series" if self.series is not None else "(is a series_column needed?)"
        for bad, problem in (
            (opens & (counts < 1), "is not after the end of the history (start= gives another)"),
            (gaps == 0, f"has a repeated time {cure}"),
            (off, f"is irregular: it is off its step of {step}"),
            ((counts == counts.max()) & (counts.sum() > most), "is irregular: it skips far ahead"),
        ):
            self._refuse(self.time, bad[unsorted], problem)
        places = np.cumsum(counts.astype(np.int64) + n_lags * opens) - 1
        following = np.searchsorted(places, np.arange(places[-1] + 1))
        firsts = (places - counts.astype(np.int64) + 1)[opens]
        lasts = places[np.roll(opens, -1)]
        return Grid(places[unsorted], order[following], series[following], firsts, lasts)

    @property
    def _slack(self) -> float:
        if not self.is_dated or self.step < DAY:
            return JITTER * self.step
        is_monthly = self.step == round(self.step / MONTH) * MONTH
        return HOUR + 3 * DAY * is_monthly  # for summer time, and short months

    def _cells(self, source: Source, position: int) -> Cells:
        names = [column.name for column in self.encoder.columns]
        (found,) = positions_in(
            source, names if self.encoder.named else None, len(names), [position]
        )
        return source.cells(found, names[position])

    def _refuse(self, position: int | None, bad: np.ndarray, problem: str) -> None:
        if position is not None and bad.any():
            name = self.encoder.columns[position].name
            raise ValueError(f"column {name!r} {problem} in row {bad.argmax()} (counting from 0)")
