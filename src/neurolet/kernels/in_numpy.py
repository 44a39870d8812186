"""Backpropagation for tanh units and squared error. The kernels of the same names do the same."""

import numpy as np

Arrays = list[np.ndarray]  # by layer: weights (sources, units), biases (units,), else (rows, units)


def forward(weights: Arrays, biases: Arrays, inputs: np.ndarray) -> tuple[Arrays, Arrays]:
    """The units' outputs, the inputs first, and their slopes ∂output/∂sum."""
    units = [inputs]
    slopes = []
    for layer in range(len(weights)):
        sums = units[-1] @ weights[layer] + biases[layer]
        units.append(np.tanh(sums))
        slopes.append(1 - units[-1] ** 2)
    return units, slopes


def backward(weights: Arrays, slopes: Arrays, errors: np.ndarray) -> Arrays:
    """From the errors ∂loss/∂output of the last layer to every layer's deltas ∂loss/∂sum."""
    deltas: Arrays = []
    for layer in reversed(range(len(weights))):
        deltas.insert(0, errors * slopes[layer])
        errors = deltas[0] @ weights[layer].T
    return deltas


def measure(outputs: np.ndarray, targets: np.ndarray) -> tuple[float, np.ndarray]:
    """The mean loss, and the errors ∂loss/∂output."""
    return np.mean((outputs - targets) ** 2), 2 * (outputs - targets) / targets.size


def sweep(weights: Arrays, biases: Arrays, X: np.ndarray, y: np.ndarray, rate: float) -> float:
    """Take one step down the gradient, in place, and return the loss before it."""
    units, slopes = forward(weights, biases, X)
    loss, errors = measure(units[-1], y)
    for layer, deltas in enumerate(backward(weights, slopes, errors)):
        weights[layer] -= rate * units[layer].T @ deltas
        biases[layer] -= rate * deltas.sum(axis=0)
    return loss
