"""Making a classifier's probabilities mean what they say."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from neurolet.estimators.problem import HeldOut
from neurolet.estimators.targets import Classes
from neurolet.network.network import Network

CAUTION = 10.0  # a pull towards no change, lest a few lucky rows make the model too sure
MOST_CELLS = 200_000  # rows × outputs; more would only take longer


def calibrate(networks: list[Network], target: Classes, held_out: HeldOut) -> HeldOut:
    """Rescale and shift the networks' last layers to suit the held-out rows, and return those.

    This undoes label smoothing too, which leaves the networks too unsure on purpose.
    """
    step = max(1, min(held_out.raw.size // MOST_CELLS, len(held_out.raw) // 2000))
    raw, truth = held_out.raw[::step], target.indicators(held_out.targets[::step])
    weights = np.ones(len(raw)) if held_out.weights is None else held_out.weights[::step]
    if not weights.any():
        return held_out
    weights = (weights / weights.mean())[:, None]

    def loss_and_gradient(change: np.ndarray) -> tuple[float, np.ndarray]:
        sums = raw * np.exp(change[0]) + change[1:]
        if target.output == "softmax":
            logs = log_softmax(sums, axis=1)
            losses, errors = -truth * logs, weights * (np.exp(logs) - truth)
        else:
            losses, errors = np.logaddexp(0, sums) - truth * sums, weights * (expit(sums) - truth)
        gradient = np.append((errors * raw).sum() * np.exp(change[0]), errors.sum(axis=0))
        loss = (weights * losses).sum() + CAUTION * (change * change).sum()
        return loss / len(raw), (gradient + 2 * CAUTION * change) / len(raw)

    start = np.zeros(1 + target.n_outputs)
    change = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", tol=1e-6).x
    scale, shift = np.exp(change[0]), change[1:]
    for net in networks:
        net.weights[-1][...] *= scale
        net.biases[-1][...] = net.biases[-1] * scale + shift
    return held_out._replace(raw=held_out.raw * scale + shift)
