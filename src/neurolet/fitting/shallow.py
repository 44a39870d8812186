"""The members whose last layer is solved for: a linear network and a radial-basis one."""

from functools import cached_property, partial

import numpy as np
import scipy

from neurolet.fitting import dense_ridge, ridge
from neurolet.fitting.effects import ridge_folds, word_scores
from neurolet.fitting.features import Features, Layer
from neurolet.fitting.lengths import Lengths, fit_lengths, similarities, squared_distances
from neurolet.fitting.mixing import Candidate, calibrated, mean_loss
from neurolet.fitting.table import Table
from neurolet.model.config import Config
from neurolet.model.ensemble import Member
from neurolet.model.rows import HeldOut
from neurolet.network.inputs import InputStage
from neurolet.network.network import Network

PRIORS = {"linear": 0.25, "radial": 0.7}  # weights if in doubt, where deep networks have 1
WAVES = 6  # in each of the linear network's curves
FIRST_PENALTIES = 1e-3, 10.0  # of a sparse regression: on its constant, and on the rest
LENGTH_ROWS = 400
LENGTH_STEPS = 15
MOST_AXES = 160  # the radial units see more features than this through principal components
CLEAR_OF_CHANCE = 4  # times the variance that chance adds to the training rows' own components
ROWS_IN_A_CENTRE = 3  # distinct ones, so that a saved model holds no training row
LEAST_DISTANCE = 0.01  # squared, from a centre to any row, as a share of its own rows' variance
JITTER = 1e-4  # a penalty on the weights themselves, so that they need not cancel each other


class Shallow:
    """Fits each to all the `rows`, whose held-out answers come from leaving them out.

    Classes are fitted by least squares too, which ranks as well as the log loss does, and the
    scores are then scaled into logits.
    """

    def __init__(self, table: Table, config: Config, rows: np.ndarray, seed: int) -> None:
        self.table = table
        self.rows = rows
        self._config = config
        self._seed = seed
        self._weights = np.ones(len(rows)) if table.weights is None else table.weights[rows]
        # Rows of one group or time would give each other away, if left out one by one.
        self._folds = None if config.split == "stratified" else table.folds[rows]
        self.learned = (table.folds[rows] != 0) | (config.split != "given")
        self.targets = table.head.expand(table.targets[rows]).astype(float)
        if table.head.output == "exp":
            self.targets = np.log(self.targets + 0.1)  # their mean is 1

    def linear(self) -> Candidate:
        has_room = WAVES * len(self.table.encoder.n_knots) <= len(self.rows)
        features = Features(self.table, self.rows, WAVES if has_room else 0)
        return self._solved(features, [], features.values)

    def sparse_linear(self) -> Candidate:
        """For a sparse matrix too large to decompose: the mean of a fit without each fold."""
        table = self.table
        constant = np.ones((len(self.rows), 1))
        matrix = scipy.sparse.hstack([constant, table.inputs.sparse[self.rows]], "csr", "float32")
        matrix.indptr = matrix.indptr.astype(np.int64)  # the kernel is compiled for these
        matrix.indices = matrix.indices.astype(np.int64)
        centre = np.average(self.targets, axis=0, weights=self._weights)
        weights = self._weights * self.learned / self._weights.mean()
        folds = ridge_folds(table.folds[self.rows])
        problem = ridge.Problem(
            matrix, (self.targets - centre).astype("f4"), weights.astype("f4"), folds
        )
        groups = np.arange(matrix.shape[1]).clip(max=1)
        penalties, _ = ridge.tune(problem, groups, np.array(FIRST_PENALTIES))
        coefficients, _ = ridge.fit_folds([problem], penalties[groups])
        n_outputs = table.head.n_outputs
        sizes = [InputStage(sparse=(matrix.shape[1] - 1, n_outputs)), n_outputs]
        net = Network(sizes, output=table.head.output, dtype=self._config.dtype, random_state=0)
        net.tables[0][...] = coefficients[1:].mean(axis=1)
        net.weights[0][...] = np.eye(n_outputs)
        net.biases[0][...] = centre + coefficients[0].mean(axis=0)
        net.metadata["kind"] = "linear"
        return self._candidate(net, centre + word_scores(matrix, coefficients, folds))

    @cached_property
    def features(self) -> Features:
        return Features(self.table, self.rows, 1)

    @cached_property
    def lengths(self) -> Lengths:
        features = self.features
        values = features.values[self.learned]
        variances = values.var(axis=0)
        scales = (np.bincount(features.columns, variances)[features.columns] + 0.1) ** -0.5
        scales /= np.sqrt(2 * variances @ scales**2) or 1  # two rows are about 1 apart
        n_rows = LENGTH_ROWS * (2 if self._config.effort == "best" else 1)
        some = np.random.default_rng([self._seed, 0, 4]).permutation(len(values))[:n_rows]
        sample = (values[some] - values.mean(axis=0)) * scales
        targets = self.targets[self.learned][some]
        n_steps = LENGTH_STEPS * (2 if sample.size < 2500 else 1)
        found = fit_lengths(sample, targets, features.columns, features.kinds, n_steps)
        return found._replace(scales=scales * found.scales)

    def radial(self, n_centres: int) -> Candidate | None:
        """Each unit is a softsign of |z - centre|², where z is the scaled features."""
        values = self.features.values
        mean = values.mean(axis=0)
        scaled = (values - mean) * self.lengths.scales
        axes = _axes(scaled)
        z = scaled @ axes
        centres = self._centres(z[self.learned], n_centres)
        if len(centres) < 2:
            return None
        # The squares of z + offset and z - offset give both z² and z, and so any distance.
        offsets = z.std(axis=0)
        first = self.lengths.scales[:, None] * axes
        squares = np.tile(first, 2), np.append(offsets, -offsets) - np.tile(mean @ first, 2)
        slopes = (centres / offsets).T / 2
        biases = np.square(centres).sum(axis=1) - offsets @ offsets
        radial = np.vstack([0.5 - slopes, 0.5 + slopes]), biases
        # In this basis the penalty is the function's norm, as in a Gaussian process.
        kernel = similarities(centres, centres) + JITTER * np.eye(len(centres))
        basis = scipy.linalg.lapack.dtrtri(scipy.linalg.cholesky(kernel))[0]
        units = 1 - similarities(z, centres)
        return self._solved(self.features, [squares, radial], units, basis)

    def _centres(self, z: np.ndarray, n_centres: int) -> np.ndarray:
        """Means of a few neighbouring rows."""
        z = z[np.unique(z.sum(axis=1).round(9), return_index=True)[1]]
        if len(z) <= ROWS_IN_A_CENTRE:
            return z[:0]
        pool = np.random.default_rng([self._seed, 0, 5]).permutation(z)[: 4 * n_centres]
        nearest = np.argpartition(squared_distances(pool[:n_centres], pool), ROWS_IN_A_CENTRE)
        groups = pool[np.unique(np.sort(nearest[:, :ROWS_IN_A_CENTRE]), axis=0)]
        centres = groups.mean(axis=1)
        # Among evenly spaced rows, a mean may be one of them: move it halfway to the furthest.
        least = LEAST_DISTANCE * groups.var(axis=1).sum(axis=1)
        on_a_row = squared_distances(centres, z).min(axis=1) <= least
        steps = groups - centres[:, None]
        longest = steps[np.arange(len(steps)), np.square(steps).sum(axis=2).argmax(axis=1)]
        centres[on_a_row] += longest[on_a_row] / 2
        on_a_row[on_a_row] = squared_distances(centres[on_a_row], z).min(axis=1) <= least[on_a_row]
        return centres[~on_a_row]

    def _solved(
        self,
        features: Features,
        hidden: list[Layer],
        units: np.ndarray,
        basis: np.ndarray | None = None,
    ) -> Candidate:
        solve = partial(
            dense_ridge.solve, units, folds=self._folds, learned=self.learned, basis=basis
        )
        found = solve(self.targets, self._weights)
        if self.table.head.output == "exp":
            # A Newton step of Poisson regression. A share of each row's own amount keeps it short.
            amounts = self.table.targets[self.rows]
            means = 0.75 * np.exp(found.held_out.clip(max=10)) + 0.25 * amounts + 0.02
            found = solve(np.log(means) + amounts / means - 1, self._weights * means.mean(axis=1))
        kind = "radial" if hidden else "linear"
        net = features.network(kind, [*hidden, found[:2]], ["square", "softsign"][: len(hidden)])
        return self._candidate(net, found.held_out)

    def _candidate(self, net: Network, answers: np.ndarray) -> Candidate:
        table = self.table
        held = table.folds[self.rows] >= 0
        rows = self.rows[held]
        held_out = HeldOut(rows, answers[held], table.targets[rows], table.weights_of(rows))
        fold = 0 if self._config.split == "given" else None
        candidate = Candidate([Member(net, fold=fold)], held_out, PRIORS[net.metadata["kind"]])
        if table.head.task == "regression":
            return candidate
        return calibrated(table, candidate.rescaled(*self._to_logits(held_out)))

    def _to_logits(self, held_out: HeldOut) -> tuple[float, np.ndarray]:
        """The best scale about the prior. Labels are smoothed, lest a few make it infinite."""
        head = self.table.head
        prior = self.table.prior(held_out.rows)
        centre = np.average(self.targets, axis=0, weights=self._weights)
        scores = held_out.logits - centre
        targets = head.smooth(held_out.targets, held_out.weights, 2 / (len(scores) + 2))

        def loss(log_scale: float) -> float:
            logits = np.exp(log_scale) * scores + prior
            return mean_loss(self.table, held_out._replace(logits=logits, targets=targets))

        found = scipy.optimize.minimize_scalar(loss, bounds=(-2, 5), options={"xatol": 0.02})
        scale = np.exp(found.x)
        return scale, prior - scale * centre


def _axes(centred: np.ndarray) -> np.ndarray:
    """(features, axes). New rows must spread along each about as far as these rows do."""
    if centred.shape[1] <= MOST_AXES:
        return np.eye(centred.shape[1])[:, centred.std(axis=0) > 1e-6]
    variances, axes = dense_ridge.principal_axes(centred)
    chance = (variances.sum() - variances.cumsum()) / len(centred)
    is_clear = np.logical_and.accumulate(variances > CLEAR_OF_CHANCE * chance)
    return axes[:, is_clear][:, : min(MOST_AXES, len(centred) // 3)]
