"""A network that was trained elsewhere, as a fitted estimator."""

from typing import Any

import numpy as np

from neurolet.encoding.encoder import Encoder
from neurolet.encoding.features import FEATURE, SCALED
from neurolet.encoding.sources import source_of
from neurolet.estimators.base import NetEstimator
from neurolet.estimators.classifier import NetClassifier
from neurolet.estimators.predictor import Predictor
from neurolet.estimators.regressor import NetRegressor
from neurolet.estimators.targets import Classes, Numbers, Target
from neurolet.io.column import Column
from neurolet.io.kinds import NUMBER
from neurolet.network.losses import Loss
from neurolet.network.network import Network
from neurolet.training.history import History

ASSUMED_REACH = 4  # scales from its centre: a column's range, where no data says


def as_estimator(net: Network, X: Any = None, *, classes: Any = None) -> NetEstimator:
    """A fitted estimator that predicts what `net` does, from a copy of it.

    X: rows like those that it was trained on. They give the columns' names, ranges and scales.
    classes: the labels, in rising order, if the network picks one: by its largest output or, with
        one output, the second where its sum is above 0. A softmax network always does.
    """
    if not isinstance(net, Network):
        raise TypeError(f"as_estimator takes a Network, not {type(net).__name__}")
    if net.stage.tables or net.stage.scaled:
        raise ValueError("as_estimator takes a network of plain numbers, with no input stage")
    n_inputs = net.sizes[0]
    n_outputs = net.sizes[-1]
    target: Target
    if classes is None and net.output != "softmax":
        loss = Loss("poisson" if net.output == "exp" else "squared_error")
        target = Numbers(np.zeros(n_outputs), np.ones(n_outputs), loss, flat=n_outputs == 1)
        net = net if net.output == target.output else _with_linear_output(net)
    else:
        labels = np.arange(n_outputs) if classes is None else np.asarray(classes)
        target = Classes.fit(labels)
        if not np.array_equal(target.labels, labels) or len(labels) != max(n_outputs, 2):
            raise ValueError(f"classes must be {max(n_outputs, 2)} distinct labels in rising order")
        net = _with_output(net, target)
    names = None if X is None else source_of(X).names
    return adopt(net, target, names, np.zeros(n_inputs), np.ones(n_inputs), X)


def adopt(
    net: Network, target: Target, names: Any, centre: np.ndarray, scale: np.ndarray, X: Any = None
) -> NetEstimator:
    """An estimator around a copy of `net`, which reads (x - centre) / scale.

    With `X`, the encoder standardises by it instead, and the weights make up the difference.
    """
    net = net.copy()
    reach = ASSUMED_REACH * scale
    net.training_state = {}
    if names is not None and len(names) != len(centre):
        raise ValueError(f"X has {len(names)} columns, but the network takes {len(centre)}")
    encoder = _encoder(names, centre, scale, centre - reach, centre + reach)
    if X is not None:
        x = encoder.parse(X).numbers
        if not np.isfinite(x).all():  # masks are slow, so only where there are gaps
            x = np.ma.masked_invalid(x)
        mean = _filled(x.mean(axis=0), centre)
        deviation = _filled(x.std(axis=0), 0)
        deviation = np.where(deviation > 1e-12 * abs(mean), deviation, scale)
        for weights, biases, source in zip(
            net.weights, net.biases, net.structure.sources, strict=True
        ):
            if source == 0:
                biases += (mean - centre) / scale @ weights[: len(mean)]
                weights[: len(mean)] *= (deviation / scale)[:, None]
        net.mask |= net.parameters != 0
        low = _filled(x.min(axis=0), mean)
        high = _filled(x.max(axis=0), mean)
        encoder = _encoder(names, mean, deviation, low, high)
    settings: dict[str, Any] = {"hidden_layer_sizes": net.sizes[1:-1], "n_networks": 1}
    if len(hidden := set(net.activations[:-1])) == 1:
        settings["activation"] = hidden.pop()
    model = (
        NetClassifier(**settings)
        if isinstance(target, Classes)
        else NetRegressor(**settings, loss=target.loss.name)
    )
    return model._adopt(Predictor(encoder, [net], [1.0]), target, [History()])


def _filled(statistics: Any, otherwise: Any) -> np.ndarray:
    """`otherwise` stands in for the columns that have no values."""
    return np.ma.filled(statistics, otherwise)


def _encoder(
    names: Any, centre: np.ndarray, scale: np.ndarray, low: np.ndarray, high: np.ndarray
) -> Encoder:
    features = np.zeros(len(centre), FEATURE)
    features["operation"] = SCALED
    features["centre"] = centre
    features["scale"] = scale
    features["source"] = features["slot"] = range(len(centre))
    columns = [
        Column(f"x{j}" if names is None else str(names[j]), NUMBER, low=least, high=most)
        for j, (least, most) in enumerate(zip(low.tolist(), high.tolist(), strict=True))
    ]
    return Encoder(columns, names is not None, features, np.empty(0), np.empty((2, 0)))


def _rebuilt(
    net: Network, sizes: Any, activations: Any, sources: Any, tail: np.ndarray, keep: int
) -> Network:
    """A network with the first `keep` parameters of `net`, and then the non-zero ones of `tail`."""
    return Network.from_data(
        net.to_data()
        | {"sizes": sizes, "activations": activations, "sources": sources}
        | {
            "parameters": np.append(net.parameters[:keep], tail).astype(net.dtype),
            "mask": np.append(net.mask[:keep], tail != 0),
        }
    )


def _with_linear_output(net: Network) -> Network:
    """One more layer, which passes each output on."""
    n = net.sizes[-1]
    sources = net.structure.sources
    passing = np.eye(n + 1, n).ravel()  # the weights, and then a row of biases
    return _rebuilt(
        net,
        [*net.sizes[1:], n],
        [*net.activations, "linear"],
        [*sources, len(sources)],
        passing,
        len(net.mask),
    )


def _with_output(net: Network, target: Classes) -> Network:
    """The same sums under the target's activation. Two that compete become their difference."""
    sizes = [*net.sizes[1:-1], target.n_outputs]
    activations = [*net.activations[:-1], target.output]
    last = np.vstack([net.weights[-1], net.biases[-1]])
    tail = last if net.sizes[-1] == target.n_outputs else last[:, 1] - last[:, 0]
    return _rebuilt(
        net, sizes, activations, net.structure.sources, tail.ravel(), len(net.mask) - last.size
    )
