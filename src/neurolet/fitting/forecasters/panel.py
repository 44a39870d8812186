"""Choosing a forecaster's step, lags and scaling, and laying its table out on a grid."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from neurolet.encoding.encoder import Encoder, Summary
from neurolet.encoding.numbers import Curve, Scaled
from neurolet.encoding.sources import source_of
from neurolet.fitting.constraints import column_position
from neurolet.forecasting.features import LARGEST_OUTPUT, Features, History, read_outputs
from neurolet.forecasting.lags import Lags, calendar_seasons, evident_seasons
from neurolet.forecasting.timeline import Grid, Timeline
from neurolet.io.kinds import CATEGORY, DATE
from neurolet.io.spellings import DAY
from neurolet.network.inputs import Inputs
from neurolet.plain_data import Data

FEWEST_STEPS = 10
BINS = 24
SAMPLE_ROWS = 8000  # for a least-squares fit
LOG_GAIN = 0.05  # nats a row: logarithms get this head start, and on a plant this handicap
SATURATED = 0.01  # an output that is this often at one end of its range cannot pass it


class Panel(NamedTuple):
    """The training table on its grid. `outputs` are scaled, and filled where not `known`."""

    features: Features
    grid: Grid
    inputs: Inputs
    outputs: np.ndarray
    known: np.ndarray
    length: int  # of the usual series
    unit: np.ndarray  # as in FittedForecaster

    @property
    def is_plant(self) -> bool:
        """Whether inputs drive it, so that one stretch of time is like any other."""
        features = self.features
        is_slow = features.timeline.is_dated and features.timeline.step >= DAY
        return bool(len(features.lagged)) and not features.lags.seasons and not is_slow

    def starts(self, places: np.ndarray) -> np.ndarray:
        """Those of the marked places that have a true history, if any have."""
        warm = self.grid.steps >= min(self.features.lags.count, self.length // 4)
        good = places & warm & np.roll(self.known, 1)
        return np.flatnonzero(good if good.any() else places)

    def one_step(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The past outputs (places, lags, outputs), and the dense inputs with their taps."""
        past = self.outputs[self.features.before(places)]
        taps = (self.features.lags.taps @ past).reshape(len(places), -1)
        return past, np.hstack([self.inputs.dense[places, : -taps.shape[1]], taps])


def lay_out(X: object, y: object, parameters: Data) -> tuple[Panel, History, np.ndarray]:
    """The panel, where its series end, and the (2, outputs) bounds of a forecast."""
    timeline = _timeline(X, parameters["time_column"], parameters["series_column"])
    stamps = timeline.stamps(X)
    timeline = timeline.with_step(stamps)
    values = read_outputs(y, stamps)
    encoder = timeline.encoder
    parsed = encoder.parse(X)
    grid = timeline.grid(stamps, 1)
    length = int(np.median(grid.steps[grid.lasts[grid.series]])) + 1
    if (values == values).all(axis=1).sum() < FEWEST_STEPS or length < FEWEST_STEPS:
        raise ValueError(f"a forecaster needs series with at least {FEWEST_STEPS} known steps")

    dense = encoder.encode(parsed).dense[grid.rows]
    varies = (dense != dense[grid.firsts[grid.series]]).any(axis=0)
    lagged = np.flatnonzero(varies & ~np.isin(encoder.dense_columns, _times(timeline)))
    scaled = encoder.block(Scaled)
    trends = encoder.slots(scaled)[np.isin(scaled.columns, _times(timeline))]
    seasons = calendar_seasons(timeline.step, length) if timeline.is_dated else ()
    if not seasons and not (timeline.time is None and len(lagged)):
        first = np.full(len(grid.rows), np.nan)
        first[grid.places] = values[:, 0]
        seasons = evident_seasons(np.diff(first), length)
    lags = Lags.choose(length, seasons, len(lagged))

    low = np.nanmin(values, axis=0)
    limits = np.outer([-1, 1], np.full(len(low), LARGEST_OUTPUT))
    ceilings = dense[:, trends].max(axis=0)
    features = Features(timeline, lags, lagged, trends, ceilings, 0 * low, limits)
    grid = timeline.grid(stamps, lags.count)
    known = np.zeros(len(grid.rows), bool)
    known[grid.places] = (values == values).all(axis=1)
    panel = Panel(features, grid, features.inputs(parsed, grid), values, known, length, 0 * low)
    floors = np.maximum(low / 2, 0)
    floors *= _scaled(panel, values, floors)[2] < _scaled(panel, values, 0 * low)[2]
    panel, scaling, _ = _scaled(panel, values, floors)
    bounds = np.outer([-1, 1], np.full(len(low), np.finfo(float).max))
    bounds[0, low >= 0] = 0
    if panel.is_plant and not panel.unit.any():  # such as a tank that overflows or runs dry
        ends = np.array([low, np.nanmax(values, axis=0)])
        saturated = (values == ends[:, None]).mean(axis=1) > SATURATED + 3 / len(values)
        bounds[saturated] = ends[saturated]
        z = panel.outputs[known]
        limits[saturated] = np.array([z.min(axis=0), z.max(axis=0)])[saturated]
    return panel, panel.features.history(stamps, grid, values, panel.inputs, scaling), bounds


def _timeline(X: object, time: object, series: object) -> Timeline:
    """A time gets no curve, which would only learn its past by heart, but its cycles do."""
    source = source_of(X)
    names = source.names or [f"x{j}" for j in range(source.shape[1])]
    positions = [
        None if key is None else column_position(names, name, key)
        for name, key in {"time_column": time, "series_column": series}.items()
    ]
    summary = Summary.of(X, [] if series is None else positions[1:])
    encoder = Encoder.from_summary(summary, bins=BINS)
    timeline = Timeline(encoder, *positions)  # type: ignore[arg-type]
    if timeline.time is not None and encoder.columns[timeline.time].kind == CATEGORY:
        raise ValueError(f"time_column {time!r} must hold dates or numbers, but is a category")
    curves = encoder.block(Curve)
    curves = curves.narrowed((curves.periods > 0) | ~np.isin(curves.columns, _times(timeline)))
    blocks = [curves if isinstance(block, Curve) else block for block in encoder.blocks]
    return replace(timeline, encoder=Encoder(encoder.listed, encoder.named, blocks))


def _times(timeline: Timeline) -> list[int]:
    columns = enumerate(timeline.encoder.columns)
    return [j for j, column in columns if column.kind == DATE or j == timeline.time]


def _scaled(panel: Panel, y: np.ndarray, floors: np.ndarray) -> tuple[Panel, tuple, np.ndarray]:
    """The panel, its centres and scales, and each output's cost in nats under a linear model.

    Series that look alike, as runs of one plant do, share a centre and a scale.
    """
    grid = panel.grid
    real = grid.steps >= 0
    features = replace(panel.features, floors=floors)
    outputs = features.outputs(y, grid)
    centres, scales = features.own_scaling(outputs, grid)
    within = (outputs - centres[grid.series])[real].std(axis=0)
    small, large = np.quantile(scales, [0.1, 0.9], axis=0)
    shared = ((centres.std(axis=0) <= within) & (large <= 3 * small)).all()
    if shared:
        centres[:] = outputs[real].mean(axis=0)
    scales = np.where((scales > 0) & ~shared, scales, np.where(large > 0, large, 1))
    unit = ((outputs - centres[grid.series]) / scales[grid.series])[real].std(axis=0)
    unit[unit < 1e-6] = 1
    scales *= unit
    z = ((outputs - centres[grid.series]) / scales[grid.series]).astype(np.float32)

    places = panel.starts(panel.known)
    places = places[:: len(places) // SAMPLE_ROWS + 1]
    spread = max(float((features.lags.taps[:-1] @ z[features.before(places)]).std()), 1e-3)
    # On a smooth signal, full amplification would mostly bring out the noise.
    lags = replace(features.lags, spread=spread if features.lags.seasons else spread**0.5)
    panel = panel._replace(features=replace(features, lags=lags), outputs=z, unit=unit * ~shared)
    residuals = ridge(panel.one_step(places)[1], z[places], 1e-6)[2]
    cost = np.log(abs(residuals).mean(axis=0) + 1e-9) + np.log(scales[grid.series[places]]).mean(0)
    stretching = outputs[places].mean(axis=0) + (LOG_GAIN if panel.is_plant else -LOG_GAIN)
    return panel, (centres, scales), cost + (floors > 0) * stretching


def ridge(inputs: np.ndarray, outputs: np.ndarray, penalty: float) -> tuple[np.ndarray, ...]:
    """The weights, biases and residuals."""
    centred = inputs - inputs.mean(axis=0)
    matrix = centred.T @ centred + penalty * (len(inputs) + 1000) * np.eye(inputs.shape[1])
    weights = np.linalg.solve(matrix, centred.T @ outputs)
    residuals = outputs - inputs @ weights
    return weights, residuals.mean(axis=0), residuals - residuals.mean(axis=0)
