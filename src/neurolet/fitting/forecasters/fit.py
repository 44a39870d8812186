"""Backtest each design, mix the best, and train those again on all the rows."""

import math
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise, product

import numpy as np
import scipy

from neurolet import checks
from neurolet.fitting.forecasters.designs import DESIGNS, designs_for, train
from neurolet.fitting.forecasters.panel import Panel, lay_out
from neurolet.forecasting.forecaster import COVERAGES, FittedForecaster, at_horizons
from neurolet.parallel import count_threads
from neurolet.plain_data import Data
from neurolet.training.blas import one_blas_thread

PLANT_FOLDS = np.linspace(0, 1, 6)  # each learns from the others
FORWARD_FOLDS = (0.55, 0.7, 0.85, 1)  # each learns from what came before
LONGEST_BACKTEST = 1024  # steps
BACKTEST_STEPS = 2**15  # of all the runs in a fold
N_NETWORKS = 6  # shared among the designs by their weights
FEW_ROWS = 5000  # on these, networks are cheap and disagree, so more are averaged
REPEATS = 3
CAUTION = 0.15  # the penalty on a design's weight, as a share of its own squared error
TREND_CAUTION = 40  # times that, on series that are all trend, for a design that cannot drift
LEAST_WEIGHT = 0.1
WITH_ALL_ROWS = 0.94  # errors, beside a forward backtest's, which lacks the newest rows


def fit_forecaster(X: object, y: object, parameters: Data) -> FittedForecaster:
    """`parameters` are those of `NetForecaster`."""
    seed = int(checks.generator(parameters["random_state"]).integers(2**53))
    with one_blas_thread(), ThreadPoolExecutor(count_threads(parameters["n_jobs"])) as pool:
        panel, history, bounds = lay_out(X, y, parameters)
        names = designs_for(panel)
        backtests = _backtests(panel)
        n_repeats = REPEATS if panel.known.sum() <= FEW_ROWS else 1
        jobs = product(names, backtests)
        runs = pool.map(lambda job: job[1].errors(job[0], seed, n_repeats), jobs)
        errors = np.stack(np.split(np.concatenate(list(runs)), len(names)), axis=-1)
        mixing, error_sizes, quantiles = _mix(errors, backtests, _cautions(panel, names))
        sizes = [N_NETWORKS * n_repeats if DESIGNS[name].hidden else 1 for name in names]
        counts = np.ceil(mixing.max(axis=0).round(9) * sizes).astype(int)
        chosen = np.repeat(np.arange(len(names)), counts)
        members = pool.map(
            lambda i: train(names[chosen[i]], panel, panel.known, [seed, i]),
            range(len(chosen)),
        )
        return FittedForecaster(
            panel.features,
            history,
            tuple(members),
            mixing[:, chosen] / counts[chosen],
            error_sizes * (1 if panel.is_plant else WITH_ALL_ROWS),
            quantiles,
            bounds=bounds,
            unit=panel.unit,
            flat=np.ndim(y) == 1,  # type: ignore[arg-type]
            parameters=parameters,
        )


class Backtest:
    """Free runs through one stretch of time, by members that did not learn from it."""

    def __init__(
        self, panel: Panel, learned: np.ndarray, held_out: np.ndarray, weight: int
    ) -> None:
        grid = panel.grid
        self.weight = weight
        self.n_rows = int(held_out.sum())
        self._learned = learned
        # Neither the trend nor a series' centre may know of the future.
        dense = panel.inputs.dense.copy()
        trends = dense[:, panel.features.trends]
        dense[:, panel.features.trends] = np.minimum(trends, trends[learned].max(axis=0))
        outputs = panel.outputs - grid.means(panel.outputs, learned)[grid.series] * panel.unit.any()
        self._panel = panel._replace(inputs=panel.inputs._replace(dense=dense), outputs=outputs)
        behind = (grid.lasts[grid.series] - np.arange(len(held_out)))[held_out]
        n_steps = min(np.ptp(behind) + 1, LONGEST_BACKTEST)
        n_runs = max(BACKTEST_STEPS // n_steps, 64)
        self._starts = np.random.default_rng(0).permutation(panel.starts(held_out))[:n_runs]
        places = self._starts[:, None] + np.arange(n_steps)
        lasts = grid.lasts[grid.series[self._starts], None]
        self._counted = (places <= lasts) & held_out[np.minimum(places, lasts)]
        self._truth = outputs[places[self._counted]]
        self.ahead = self._counted.nonzero()[1]

    def errors(self, name: str, seed: int, n_repeats: int) -> np.ndarray:
        """(len(ahead), outputs), scaled."""
        panel = self._panel
        n_steps = self._counted.shape[1]
        runs = []
        for i in range(n_repeats if DESIGNS[name].hidden else 1):
            member = train(name, panel, self._learned, [seed, i, self._starts[0]])
            engine = member.engine(panel.features, panel.grid)
            runs += [
                engine.simulate(member.reads(panel.inputs), panel.outputs, self._starts, n_steps)
            ]
        return np.mean(runs, axis=0)[self._counted] - self._truth


def _backtests(panel: Panel) -> list[Backtest]:
    """Series are aligned at their ends. Where times change, the later folds count for more."""
    steps = panel.grid.steps
    steps = steps - steps[panel.grid.lasts[panel.grid.series]]
    is_plant = panel.is_plant
    edges = np.quantile(steps[panel.known], PLANT_FOLDS if is_plant else FORWARD_FOLDS)
    backtests = []
    for fold, (begin, end) in enumerate(pairwise(edges)):
        held_out = panel.known & (begin < steps) & (steps <= end)
        learned = panel.known & ((steps <= begin) | (is_plant & (steps > end)))
        if held_out.any():
            backtests.append(Backtest(panel, learned, held_out, 1 if is_plant else 2**fold))
    return backtests


def _cautions(panel: Panel, names: list[str]) -> np.ndarray:
    """A lull in a long trend flatters the designs that revert, and does not last."""
    grid = panel.grid
    columns = np.column_stack([grid.steps, panel.outputs])
    columns -= grid.means(columns, panel.known)[grid.series]
    variances = grid.means(columns**2, panel.known) + 1e-12
    covariances = grid.means(columns[:, 1:] * columns[:, :1], panel.known)
    trend = np.mean(covariances**2 / (variances[:, 1:] * variances[:, :1])) * (not panel.is_plant)
    stays = np.array([DESIGNS[name].memory != "drifting" for name in names])
    return CAUTION * (1 + TREND_CAUTION * trend**2 * stays)


def _mix(errors: np.ndarray, backtests: list[Backtest], cautions: np.ndarray) -> list[np.ndarray]:
    """From (steps, outputs, designs) errors, a forecaster's mixing, errors and quantiles."""
    ahead = np.concatenate([backtest.ahead for backtest in backtests])
    weights = np.concatenate([np.full(len(b.ahead), b.weight) for b in backtests])
    n_horizons = int(math.log2(max(0.8 * ahead.max(), 1))) + 1
    shares = at_horizons(np.eye(n_horizons), ahead).T * weights + 1e-9
    shares /= shares.sum(axis=1, keepdims=True)
    moments = [
        np.tensordot(errors * share[:, None, None], errors, ((0, 1), (0, 1))) for share in shares
    ]
    mixing = np.ones((n_horizons, len(cautions)))
    for _ in range(2):  # and again, without the designs that hardly count
        kept = mixing.max(axis=0) >= LEAST_WEIGHT
        mixing[:] = 0
        for row, moment in zip(mixing, moments, strict=True):
            sizes = moment.diagonal() + 1e-12
            penalised = moment + np.diag(cautions * sizes**2 / sizes.min())
            root = np.linalg.cholesky(penalised[np.ix_(kept, kept)] / sizes.min())
            row[kept] = scipy.optimize.nnls(root.T, np.linalg.solve(root, np.ones(len(root))))[0]
            row /= row.sum()
    mixed = abs(np.einsum("sod,sd->so", errors, at_horizons(mixing, ahead)))
    sizes = np.maximum.accumulate(shares @ mixed) + 1e-9
    scores = mixed / at_horizons(sizes, ahead)
    quantiles = np.quantile(scores, COVERAGES, axis=0, method="inverted_cdf", weights=weights)
    # A short series has few independent errors, and the mixing was fitted to them.
    horizons = np.minimum(2 ** np.arange(n_horizons), 32)[:, None]
    doubt = 1 + 2 * (horizons + 2) / sum(backtest.n_rows for backtest in backtests)
    return [mixing, sizes * doubt, quantiles]
