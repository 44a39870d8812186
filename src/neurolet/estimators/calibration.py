"""Making a classifier's probabilities mean what they say."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from neurolet.estimators.problem import HeldOut, Problem, take
from neurolet.estimators.targets import Classes
from neurolet.network.network import Network

CAUTION = 10.0  # a pull towards no change, lest a few lucky rows make the model too sure
CAUTION_IN_RATE = 0.5  # less for a yes-or-no shift, or rare events would come out too rare
SAMPLE_ROWS = 4000
MOST_CELLS = 200_000  # rows × outputs; more would only take longer


def calibrate(networks: list[Network], problem: Problem, held_out: HeldOut) -> HeldOut:
    """Rescale and shift the networks' last layers to suit the held-out rows, and return those.

    This undoes label smoothing too, which leaves the networks too unsure on purpose.
    """
    target = problem.target
    assert isinstance(target, Classes)
    step = max(1, min(held_out.raw.size // MOST_CELLS, len(held_out.raw) // 2000))
    raw = held_out.raw[::step]
    truth = target.indicators(held_out.targets[::step])
    weights = np.ones(len(raw)) if held_out.weights is None else held_out.weights[::step]
    if not weights.any():
        return held_out
    # Scaling about the prior leaves the rate of a rare class where it is.
    prior = target.prior(held_out.targets, held_out.weights)
    raw = raw - prior
    weights = (weights / weights.mean())[:, None]
    caution = np.full(1 + target.n_outputs, CAUTION)
    if target.output == "sigmoid":
        caution[1:] = CAUTION_IN_RATE

    def loss_and_gradient(change: np.ndarray) -> tuple[float, np.ndarray]:
        sums = prior + raw * np.exp(change[0]) + change[1:]
        if target.output == "softmax":
            logs = log_softmax(sums, axis=1)
            losses = -truth * logs
            errors = weights * (np.exp(logs) - truth)
        else:
            losses = np.logaddexp(0, sums) - truth * sums
            errors = weights * (expit(sums) - truth)
        gradient = np.append((errors * raw).sum() * np.exp(change[0]), errors.sum(axis=0))
        loss = (weights * losses).sum() + (caution * change * change).sum()
        return loss / len(raw), (gradient + 2 * caution * change) / len(raw)

    change = minimize(loss_and_gradient, 0 * caution, jac=True, method="L-BFGS-B", tol=1e-6).x
    scale = np.exp(change[0])
    shift = (1 - scale) * prior + change[1:]
    for net in networks:
        net.weights[-1][...] *= scale
        net.biases[-1][...] = net.biases[-1] * scale + shift
    if target.output == "sigmoid" and problem.folds.max() > 0:  # else the mean was calibrated
        _keep_the_rate(networks, problem)
    return held_out._replace(raw=held_out.raw * scale + shift)


def _keep_the_rate(networks: list[Network], problem: Problem) -> None:
    """Give the networks' mean log-odds the same mean probability as each has alone.

    Averaging log-odds that disagree would make a rare event about a tenth rarer.
    """
    rows = np.random.default_rng(0).permutation(len(problem.folds))[:SAMPLE_ROWS]
    inputs = take(problem.inputs, rows)
    given = problem.weights
    weights = 1 if given is None else given[rows, None] / given.mean()
    sums = np.array([net.predict(inputs, raw=True, n_jobs=1) for net in networks], float)
    wanted = expit(sums).mean(axis=0)
    together = sums.mean(axis=0)
    shift = np.zeros(sums.shape[2])
    for _ in range(3):  # Newton's method, damped where few rows are in doubt
        said = expit(together + shift)
        slope = (weights * said * (1 - said)).sum(axis=0) + 1
        shift += (weights * (wanted - said)).sum(axis=0) / slope
    for net in networks:
        net.biases[-1][...] += shift
