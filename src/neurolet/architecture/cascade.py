"""Cascade-correlation (Fahlman and Lebiere): add one frozen unit at a time."""

import numpy as np
from scipy.optimize import minimize

from neurolet.architecture.task import LabelledRows, Standardiser, misclassified
from neurolet.network.engine import Engine
from neurolet.network.examples import Examples
from neurolet.network.network import Network
from neurolet.network.recording import Recording
from neurolet.training.blas import one_blas_thread
from neurolet.training.full_batch import LBFGS
from neurolet.training.loop import train
from neurolet.training.penalties import Penalty

DEFAULT_LIMIT = 50
POOL = 16
CANDIDATE_EPOCHS = 150
OUTPUT_EPOCHS = 100
CANDIDATE_DECAY = 1e-5  # the covariance alone would drive weights to infinity
STRONGEST_DECAY = 0.03
OUTPUT_DECAY = 1e-4
CLOSE_ENOUGH = 1e-4  # squared error, as a share of the targets' variance
PATIENCE = 5  # units added without a better validation loss


@one_blas_thread()
def cascade(
    data: LabelledRows,
    held_out: LabelledRows | None,
    limit: int,
    random: np.random.Generator,
    recording: Recording | None,
) -> Network:
    """Grow until the training rows are learned or, with `held_out`, until those stop gaining."""
    standardise = Standardiser(data)
    features, Y = standardise(data)
    hidden: list[np.ndarray] = []
    readout = _readout(features.shape[1], Y.shape[1], standardise.output)
    best = _assemble(hidden, readout)
    least_loss = np.inf
    while True:
        penalty = Penalty("decay", OUTPUT_DECAY / len(Y))
        train(readout, features, Y, optimizer=LBFGS(), epochs=OUTPUT_EPOCHS, penalty=penalty)
        net = _assemble(hidden, readout)
        if recording is not None:
            recording.add(standardise.fold(net), len(hidden), f"hidden units: {len(hidden):,}")
        outputs = readout.predict(features)
        loss = Engine(net).loss(Examples(net, *standardise(held_out))) if held_out else -len(hidden)
        if loss < least_loss:
            best = net
            least_loss = loss
        stalled = len(hidden) - best.n_hidden >= PATIENCE
        if len(hidden) >= limit or stalled or _learned(outputs, Y, readout.output):
            grown = standardise.fold(best)
            if recording and best is not net:
                recording.add(
                    grown, len(hidden), f"back to {best.n_hidden}, the best on validation"
                )
            return grown
        inputs = np.column_stack([features, np.ones(len(Y))])
        hidden.append(_best_candidate(inputs, outputs - Y, readout.output == "linear", random))
        features = np.column_stack([features, np.tanh(inputs @ hidden[-1])])
        readout = _readout(features.shape[1], Y.shape[1], readout.output, readout)


def _learned(outputs: np.ndarray, Y: np.ndarray, output: str) -> bool:
    if output == "linear":
        return bool(np.mean((outputs - Y) ** 2) <= CLOSE_ENOUGH)
    return not misclassified(outputs, Y, output).any() and bool(abs(outputs - Y).max() < 0.4)


def _readout(n_features: int, n_outputs: int, output: str, last: Network | None = None) -> Network:
    """The output layer alone, starting from the last one."""
    net = Network([n_features, n_outputs], output=output, dtype="float64")
    net.parameters[:] = 0
    if last:
        net.weights[0][:-1] = last.weights[0]
        net.biases[0][:] = last.biases[0]
    return net


def _best_candidate(
    inputs: np.ndarray, residuals: np.ndarray, smooth: bool, random: np.random.Generator
) -> np.ndarray:
    """Of a pool, the weights that maximise Σ over outputs of |covariance with the residual|.

    Covariance favours units like steps, which are poor for regression. There, a `smooth` pool has
    decays of all strengths, and its winner is the unit that removes most squared error.
    """
    residuals = residuals - residuals.mean(axis=0)
    residuals = residuals / max(abs(residuals).sum(), 1e-300)
    decays = np.geomspace(STRONGEST_DECAY if smooth else CANDIDATE_DECAY, CANDIDATE_DECAY, POOL)
    pool = _train_pool(inputs.astype(np.float32), residuals.astype(np.float32), decays, random)
    values = np.tanh(inputs @ pool)
    if not smooth:
        return pool[:, abs(residuals.T @ values).sum(axis=0).argmax()]
    novel = values - inputs @ np.linalg.lstsq(inputs, values)[0]
    gains = np.square(residuals.T @ novel).sum(axis=0) / (np.square(novel).sum(axis=0) + 1e-3)
    return pool[:, gains.argmax()]


def _train_pool(
    inputs: np.ndarray, residuals: np.ndarray, decays: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """All candidates' weights, (inputs, pool). They do not interact, so one run trains them all."""
    shape = inputs.shape[1], POOL

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(shape)
        values = np.tanh(inputs @ weights.astype(np.float32))
        covariances = residuals.T @ values  # (outputs, pool)
        slopes = inputs.T @ (residuals @ np.sign(covariances) * (1 - values * values))
        value = (decays * weights**2).sum() / 2 - abs(covariances).sum(dtype=float)
        return value, (decays * weights - slopes).ravel()

    start = random.normal(size=shape) * np.geomspace(1, 8, POOL) / np.sqrt(shape[0])
    options = {"maxiter": CANDIDATE_EPOCHS, "ftol": 1e-7, "gtol": 0}
    best = minimize(objective, start.ravel(), jac=True, method="L-BFGS-B", options=options)
    return best.x.reshape(shape)


def _assemble(hidden: list[np.ndarray], readout: Network) -> Network:
    """Each of `hidden` is a unit's weights and then its bias, as they lie in `parameters`."""
    sizes = [readout.sizes[0] - len(hidden), *[1] * len(hidden), readout.sizes[-1]]
    net = Network(sizes, "tanh", readout.output, shortcuts=True, dtype="float64")
    net.parameters[:] = np.concatenate([*hidden, readout.parameters])
    return net
