"""One network's training loop in each library: float32, shuffled every epoch, no extras.

A trainer takes a case and its rows, and returns a function that trains for a number of epochs.
Libraries are imported inside, so that a process loads only the one being timed.
"""

import ctypes
import ctypes.util
import warnings
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

Train = Callable[[int], None]
RATE, BETA1, BETA2, EPSILON = 1e-3, 0.9, 0.999, 1e-8


class Case(NamedTuple):
    sizes: tuple[int, ...]
    batch: int
    activation: str = "relu"
    output: str = "linear"
    optimizer: str = "adam"

    @property
    def shape(self) -> str:
        return "-".join(map(str, self.sizes))

    @property
    def flops(self) -> int:
        """The products a step needs: forward, gradient, and a delta for all but the inputs."""
        weights = [fan_in * fan_out for fan_in, fan_out in pairwise(self.sizes)]
        return 2 * self.batch * (3 * sum(weights) - weights[0])

    def data(self, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        """Return X and noisy targets: (rows, outputs) numbers, or (rows,) labels for softmax."""
        rng = np.random.default_rng(0)
        X = rng.standard_normal((n_rows, self.sizes[0]), dtype=np.float32)
        y = np.sin(X[:, : self.sizes[-1]]) + rng.normal(0, 0.3, (n_rows, self.sizes[-1]))
        return X, y.argmax(axis=1) if self.output == "softmax" else y.astype(np.float32)


def neurolet(case: Case, X: np.ndarray, y: np.ndarray, n_jobs: int = 2) -> Train:
    import neurolet as nl

    net = nl.Network(case.sizes, activation=case.activation, output=case.output, random_state=0)
    options = {
        "loss": "cross_entropy" if case.output == "softmax" else "squared_error",
        "optimizer": (nl.Adam if case.optimizer == "adam" else nl.SGD)(learning_rate=RATE),
        "batch_size": case.batch,
    }
    return lambda epochs: nl.train(net, X, y, epochs=epochs, n_jobs=n_jobs, **options)


def _initial_state(case: Case, array: Callable[[np.ndarray], Any]) -> list[tuple]:
    """Return (parameter, first moment, second moment) for each layer's weights, then biases."""
    rng = np.random.default_rng(0)
    parameters = []
    for fan_in, fan_out in pairwise(case.sizes):
        parameters += [rng.normal(0, fan_in**-0.5, (fan_in, fan_out)), np.zeros(fan_out)]
    return [tuple(array(np.float32(a)) for a in (p, 0 * p, 0 * p)) for p in parameters]


def _forward(parameters: list, x: Any, activation: Callable) -> Any:
    for weights, biases in zip(parameters[:-2:2], parameters[1:-2:2], strict=True):
        x = activation(x @ weights + biases)
    return x @ parameters[-2] + parameters[-1]


def _updated(case: Case, state: list[tuple], gradients: list, t: Any, sqrt: Callable) -> list:
    """Return the state after step t, in operators that JAX and PyTorch both compile."""
    rate = RATE * sqrt(1 - BETA2**t) / (1 - BETA1**t)
    updated = []
    for (p, m, v), g in zip(state, gradients, strict=True):
        if case.optimizer == "sgd":
            updated.append((p - RATE * g, m, v))
        else:
            m, v = BETA1 * m + (1 - BETA1) * g, BETA2 * v + (1 - BETA2) * g * g
            updated.append((p - rate * m / (sqrt(v) + EPSILON), m, v))
    return updated


def jax_scan(case: Case, X: np.ndarray, y: np.ndarray) -> Train:
    import jax
    import jax.numpy as jnp

    def loss(parameters: list, x: Any, target: Any) -> Any:
        out = _forward(parameters, x, getattr(jax.nn, case.activation))
        if case.output == "softmax":
            return -jnp.take_along_axis(jax.nn.log_softmax(out), target[:, None], 1).mean()
        return jnp.mean((out - target) ** 2)

    def step(carried: tuple, batch: tuple) -> tuple:
        state, t = carried
        value, gradients = jax.value_and_grad(loss)([p for p, _, _ in state], *batch)
        return (_updated(case, state, gradients, t, jnp.sqrt), t + 1), value

    epoch = jax.jit(lambda carried, X, y, rows: jax.lax.scan(step, carried, (X[rows], y[rows])))
    carried = _initial_state(case, jnp.asarray), jnp.float32(1)
    X, y, rng = jnp.asarray(X), jnp.asarray(y), np.random.default_rng(0)

    def train(epochs: int) -> None:
        nonlocal carried
        for _ in range(epochs):
            carried, _ = epoch(carried, X, y, rng.permutation(len(X)).reshape(-1, case.batch))
        jax.block_until_ready(carried)

    return train


def _torch_loop(case: Case, X: np.ndarray, y: np.ndarray, step: Callable) -> Train:
    import torch

    inputs, targets = torch.from_numpy(X), torch.from_numpy(y)

    def train(epochs: int) -> None:
        for _ in range(epochs):
            rows = torch.randperm(len(X))
            batches = inputs[rows].split(case.batch), targets[rows].split(case.batch)
            for x, target in zip(*batches, strict=True):
                step(x, target)

    return train


def _torch_loss(case: Case) -> Callable:
    from torch.nn import functional

    return functional.cross_entropy if case.output == "softmax" else functional.mse_loss


def torch_eager(case: Case, X: np.ndarray, y: np.ndarray) -> Train:
    from torch import nn, optim

    unit = {"relu": nn.ReLU, "sigmoid": nn.Sigmoid, "tanh": nn.Tanh}[case.activation]
    layers = [part for pair in pairwise(case.sizes) for part in (nn.Linear(*pair), unit())]
    net, loss = nn.Sequential(*layers[:-1]), _torch_loss(case)
    kind = optim.Adam if case.optimizer == "adam" else optim.SGD
    optimizer = kind(net.parameters(), lr=RATE, fused=True)

    def step(x: Any, target: Any) -> None:
        optimizer.zero_grad()
        loss(net(x), target).backward()
        optimizer.step()

    return _torch_loop(case, X, y, step)


def torch_compiled(case: Case, X: np.ndarray, y: np.ndarray) -> Train:
    """Forward, backward and update as one graph, which spares Python's share of the step."""
    import torch

    torch.compiler.reset()  # or it would stop compiling after the first few cases
    state, t = _initial_state(case, torch.tensor), torch.ones(())
    activation, loss = getattr(torch, case.activation), _torch_loss(case)
    gradient = torch.func.grad(lambda ps, x, target: loss(_forward(ps, x, activation), target))

    @torch.compile(fullgraph=True, dynamic=False)
    def step(x: Any, target: Any) -> None:
        gradients = gradient([p for p, _, _ in state], x, target)
        for old, new in zip(state, _updated(case, state, gradients, t, torch.sqrt), strict=True):
            for tensor, value in zip(old, new, strict=True):
                tensor.copy_(value)
        t.add_(1)

    return _torch_loop(case, X, y, step)


def sklearn_mlp(case: Case, X: np.ndarray, y: np.ndarray) -> Train:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    warnings.simplefilter("ignore", ConvergenceWarning)
    model = (MLPClassifier if case.output == "softmax" else MLPRegressor)(
        hidden_layer_sizes=case.sizes[1:-1],
        activation=case.activation.replace("sigmoid", "logistic"),
        solver=case.optimizer,
        batch_size=case.batch,
        alpha=0,
        momentum=0,
        n_iter_no_change=10**9,
        warm_start=True,
    )
    return lambda epochs: model.set_params(max_iter=epochs).fit(X, y.squeeze())


def fann(case: Case, X: np.ndarray, y: np.ndarray) -> Train:
    """Pattern by pattern, unshuffled. FANN has no ReLU: its clipped linear unit stands in."""
    library = ctypes.util.find_library("floatfann")
    if library is None:
        raise OSError("FANN is not installed (Debian: libfann-dev); leave it out with --peers")
    c = ctypes.CDLL(library)
    c.fann_create_standard_array.restype = ctypes.c_void_p
    c.fann_create_train_from_callback.restype = ctypes.c_void_p

    @ctypes.CFUNCTYPE(None, *[ctypes.c_uint] * 3, *[ctypes.c_void_p] * 2)
    def fill(row: int, _n_inputs: int, _n_outputs: int, inputs: int, outputs: int) -> None:
        ctypes.memmove(inputs, X[row].ctypes.data, X[row].nbytes)
        ctypes.memmove(outputs, y[row].ctypes.data, y[row].nbytes)

    sizes = (ctypes.c_uint * len(case.sizes))(*case.sizes)
    net = ctypes.c_void_p(c.fann_create_standard_array(len(sizes), sizes))
    data = ctypes.c_void_p(c.fann_create_train_from_callback(*X.shape, y.shape[1], fill))
    codes = {"linear": 0, "sigmoid": 3, "tanh": 5, "relu": 12}  # fann_activationfunc_enum
    c.fann_set_activation_function_hidden(net, codes[case.activation])
    c.fann_set_activation_function_output(net, codes[case.output])
    c.fann_set_training_algorithm(net, 0)  # FANN_TRAIN_INCREMENTAL
    c.fann_set_train_error_function(net, 0)  # FANN_ERRORFUNC_LINEAR: plain squared error
    c.fann_set_learning_rate(net, ctypes.c_float(RATE))

    def train(epochs: int) -> None:
        for _ in range(epochs):
            c.fann_train_epoch(net, data)

    return train
