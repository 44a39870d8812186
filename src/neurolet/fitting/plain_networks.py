"""The networks that the classical rules start from, for an encoded table."""

import numpy as np

from neurolet.fitting.table import Table
from neurolet.model.config import Config
from neurolet.network.base import BaseNetwork
from neurolet.network.engine import Engine
from neurolet.network.examples import Examples
from neurolet.network.inputs import Inputs, InputStage
from neurolet.network.network import Network
from neurolet.training.penalties import Penalty

MOST_SPARSE_AS_DENSE = 256  # columns; more are looked up, so that zeros cost nothing


def plain_network(table: Table, config: Config, rows: np.ndarray, seed: int) -> Network:
    """A network whose `links` must stay frozen.

    A look-up holds its inputs' weights into the first layer, which takes them in unchanged. So
    this is the plain network on one-hot or sparse inputs, without their zeros.
    """
    encoder = table.encoder
    sizes = [*config.hidden_layer_sizes, table.head.n_outputs]
    width = sizes[0]
    looks_up = encoder.n_sparse > MOST_SPARSE_AS_DENSE
    stage = InputStage(
        encoder.n_dense + (0 if looks_up else encoder.n_sparse),
        tuple((count, width) for count in encoder.n_knots),
        tuple((count, width) for count in encoder.n_levels),
        (encoder.n_sparse, width) if looks_up else None,
    )
    output = table.head.output
    net = Network([stage, *sizes], config.activation, output, dtype=config.dtype, random_state=seed)
    if config.hidden_layer_sizes:
        net.weights[-1][...] *= 0.3  # an early stop then leaves little of the random start
    else:
        net.parameters[:] = 0
        # The intercept already covers each category's commonest level, and 0 or 1 squared.
        net.views("weights", net.mask)[0][np.flatnonzero(encoder.redundant_inputs())] = False
    for mask in net.views("category", net.mask):
        mask[1] = False  # so an unseen level, whose row stays zero too, acts as the commonest
    net.biases[-1][...] = table.prior(rows)
    for lookup in (*net.views("curve"), *net.views("category")):
        lookup[...] = 0
    passing = np.tile(np.eye(width, dtype=bool), (len(stage.tables), 1))
    for flat in (net.parameters, net.mask):
        net.views("weights", flat)[0][stage.dense :] = passing
    return net


def links(net: Network) -> np.ndarray:
    """A mask of the weights of 1 that pass the look-ups' outputs on."""
    found = np.zeros_like(net.mask)
    looked_up = slice(net.stage.dense, None)
    net.views("weights", found)[0][looked_up] = net.weights[0][looked_up] == 1
    return found


class Decay(Penalty):
    """Weight decay for a `plain_network`, whose first weights may lie in look-up tables."""

    def value(self, net: BaseNetwork) -> float:
        return float((self.coefficients(net) * np.square(net.parameters)).sum(dtype=float)) / 2

    def coefficients(self, net: BaseNetwork) -> np.ndarray:
        coefficients = np.full_like(net.parameters, self.strength)
        for spared in (*net.views("biases", coefficients), *net.views("gains", coefficients)):
            spared[...] = 0
        net.views("weights", coefficients)[0][net.stage.dense :] = 0  # the frozen links
        return coefficients


def solve_least_squares(
    net: Network, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None
) -> None:
    """Set a linear model to the best fit; of several, to the one with the smallest slopes."""
    used = net.views("weights", net.mask)[0][:, 0]
    X = X[:, used].astype(float, copy=False)
    y = y.astype(float, copy=False)
    middle = np.average(X, 0, weights)
    level = np.average(y, 0, weights)
    roots = 1 if weights is None else np.sqrt(weights)[:, None]
    slopes = np.linalg.lstsq((X - middle) * roots, (y - level) * roots)[0]
    net.weights[0][used] = slopes
    net.biases[0][...] = level - middle @ slopes


def threshold_units(
    table: Table, config: Config, targets: np.ndarray, seed: int
) -> tuple[Network, np.ndarray]:
    """A step unit for each class, and their targets."""
    encoder = table.encoder
    head = table.head
    if head.task != "classification":
        raise ValueError('the perceptron rule only classifies: use solver="lm" or "lbfgs"')
    if config.hidden_layer_sizes or config.bins:
        raise ValueError(
            "the perceptron rule trains a single layer: leave out hidden_layer_sizes and curves, "
            'or use solver="adam", "lbfgs" or "lm"'
        )
    sizes = [encoder.n_dense + encoder.n_sparse, head.n_outputs]
    net = Network(sizes, output="step", dtype=config.dtype, random_state=seed)
    net.parameters[:] *= 0.01  # not zero, or small tables would leave rows on the boundary
    return net, head.expand(targets)


def as_likelihood(
    net: Network, table: Table, X: Inputs, y: np.ndarray, weights: np.ndarray | None
) -> Network:
    """The same boundaries, scaled so that the sums are the likeliest logits."""
    from scipy.optimize import minimize_scalar

    soft = Network(net.sizes, output=table.head.output, dtype=net.dtype)
    examples = Examples(soft, X, y, None, weights)
    engine = Engine(soft)
    unit = net.parameters / (abs(net.predict(X, raw=True)).mean() or 1)

    def loss(log_scale: float) -> float:
        soft.parameters[:] = unit * np.exp(log_scale)
        return engine.loss(examples)

    loss(minimize_scalar(loss, bounds=(-5, 3), options={"xatol": 1e-3}).x)
    return soft
