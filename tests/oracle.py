"""The network, its losses and its update rules in plain NumPy, sharing no code with the engine."""

import numpy as np
from scipy.special import expit, log_softmax, softmax, xlogy

ACTIVATIONS = {
    "linear": lambda z: z,
    "relu": lambda z: np.maximum(z, 0),
    "leaky_relu": lambda z: np.where(z > 0, z, 0.01 * z),
    "sigmoid": expit,
    "tanh": np.tanh,
    "silu": lambda z: z * expit(z),
    "exp": np.exp,
    "gaussian": lambda z: np.exp(-z * z),
    "square": np.square,
    "sine": np.sin,
    "cosine": np.cos,
    "softsign": lambda z: z / (1 + abs(z)),
    "step": lambda z: (z >= 0) * 1.0,
    "sign": lambda z: np.where(z >= 0, 1.0, -1.0),
    "softmax": lambda z: softmax(z, axis=1),
}


def stage_outputs(net, X):
    if not isinstance(X, tuple):
        parts = [np.asarray(X, float)]
    else:
        parts = [] if X.dense is None else [np.asarray(X.dense, float)]
        for i, table in enumerate(net.views("curve")):
            knots, at = np.arange(len(table)), X.positions[:, i].astype(np.float32)
            parts.append(np.column_stack([np.interp(at, knots, column) for column in table.T]))
        parts += [table[X.codes[:, i]] for i, table in enumerate(net.views("category"))]
        parts += [X.sparse @ table for table in net.views("sparse")]
    return np.hstack(parts) * net.gains.get(0, 1)


def forward(net, X):
    """The last layer's sums and outputs."""
    layers = [stage_outputs(net, X)]
    for i, name in enumerate(net.activations):
        z = np.hstack(layers[net.structure.sources[i] :]) @ net.weights[i] + net.biases[i]
        if name == "gained_silu":
            layers.append(z + net.gains[i + 1] * (z * expit(z) - z))
        else:
            layers.append(ACTIVATIONS[name](z))
    return z, layers[-1]


def poisson(z, y):
    """Half the deviance, which goes on straight once the mean is e¹² times too large."""
    near = np.minimum(z, np.log(np.maximum(y, 1)) + 12)
    return np.exp(near) - y + xlogy(y, y) - y * near + (np.exp(near) - y) * (z - near)


def loss(net, X, y, name, weights=None, delta=1.0, quantile=0.5):
    z, output = forward(net, X)
    if net.output == "softmax":
        y = np.eye(z.shape[1])[y] if y.ndim == 1 else y
        return np.average(-(y * log_softmax(z, axis=1)).sum(axis=1), weights=weights)
    error = output - y
    cells = {
        "squared_error": lambda: error**2,
        "absolute_error": lambda: abs(error),
        "huber": lambda: np.where(
            abs(error) < delta, error**2 / 2, delta * (abs(error) - delta / 2)
        ),
        "quantile": lambda: np.maximum(-quantile * error, (1 - quantile) * error),
        "cross_entropy": lambda: np.logaddexp(0, z) - y * z,
        "poisson": lambda: poisson(z, y),
    }[name]()
    return np.average(cells.mean(axis=1), weights=weights)


def finite_differences(net, function, indices=None, step=1e-6):
    gradient = []
    for i in range(len(net.parameters)) if indices is None else indices:
        kept = net.parameters[i]
        net.parameters[i] = kept + step
        above = function()
        net.parameters[i] = kept - step
        gradient.append((above - function()) / (2 * step))
        net.parameters[i] = kept
    return np.array(gradient)
