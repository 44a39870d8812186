"""A network that was trained elsewhere, as a fitted estimator."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from neurolet.encoding.encoder import Encoder
from neurolet.encoding.sources import source_of
from neurolet.estimators.base import NetEstimator
from neurolet.estimators.functions import estimator_around
from neurolet.heads.classification import Classification
from neurolet.heads.head import Head
from neurolet.heads.regression import Regression
from neurolet.model.ensemble import Ensemble, Member
from neurolet.model.fitted import FittedModel
from neurolet.network.losses import Loss
from neurolet.network.network import Network
from neurolet.plain_data import Data

ASSUMED_REACH = 4  # scales from its centre: a column's range, where no data says


def as_estimator(
    net: Network, X: object = None, *, classes: ArrayLike | None = None
) -> NetEstimator:
    """Wrap a copy of a network as a fitted estimator that predicts what it does.

    Args:
        net: A network of plain numbers, with no input stage.
        X: (rows, inputs) like those that it was trained on, for the columns' names and ranges.
        classes: The labels, in rising order, if the network picks one: by its largest output or,
            with one output, the second where its logit is above 0. A softmax network always does.

    Returns:
        A `NetClassifier` if it picks a class, or else a `NetRegressor`.
    """
    if not isinstance(net, Network):
        raise TypeError(f"as_estimator takes a Network, not {type(net).__name__}")
    if net.stage.tables or net.stage.scaled:
        raise ValueError("as_estimator takes a network of plain numbers, with no input stage")
    n_inputs = net.sizes[0]
    n_outputs = net.sizes[-1]
    head: Head
    if classes is None and net.output != "softmax":
        loss = Loss("poisson" if net.output == "exp" else "squared_error")
        head = Regression(np.zeros(n_outputs), np.ones(n_outputs), loss, flat=n_outputs == 1)
        net = net if net.output == head.output else _with_linear_output(net)
    else:
        labels = np.arange(n_outputs) if classes is None else np.asarray(classes)
        head = Classification.fit(labels)
        if not np.array_equal(head.labels, labels) or len(labels) != max(n_outputs, 2):
            raise ValueError(f"classes must be {max(n_outputs, 2)} distinct labels in rising order")
        net = _with_output(net, head)
    names = None if X is None else source_of(X).names
    return adopt(net, head, names, np.zeros(n_inputs), np.ones(n_inputs), X)


def adopt(
    net: Network,
    head: Head,
    names: Sequence[str] | None,
    centre: np.ndarray,
    scale: np.ndarray,
    X: object = None,
) -> NetEstimator:
    """An estimator around a copy of `net`, which reads (x - centre) / scale.

    With `X`, the encoder standardises by it instead, and the weights make up the difference.
    """
    net = net.copy()
    reach = ASSUMED_REACH * scale
    net.training_state = {}
    if names is not None and len(names) != len(centre):
        raise ValueError(f"X has {len(names)} columns, but the network takes {len(centre)}")
    encoder = Encoder.standardising(names, centre, scale, centre - reach, centre + reach)
    if X is not None:
        x = encoder.parse(X).numbers
        x = np.where(np.isnan(x).all(axis=0), centre, x)
        mean = np.nanmean(x, axis=0)
        deviation = np.nanstd(x, axis=0)
        deviation = np.where(deviation > 1e-12 * abs(mean), deviation, scale)
        for weights, biases, source in zip(
            net.weights, net.biases, net.structure.sources, strict=True
        ):
            if source == 0:
                biases += (mean - centre) / scale @ weights[: len(mean)]
                weights[: len(mean)] *= (deviation / scale)[:, None]
        net.mask |= net.parameters != 0
        low = np.nanmin(x, axis=0)
        high = np.nanmax(x, axis=0)
        encoder = Encoder.standardising(names, mean, deviation, low, high)
    parameters: Data = {"hidden_layer_sizes": net.sizes[1:-1], "n_networks": 1}
    if len(hidden := set(net.activations[:-1])) == 1:
        parameters["activation"] = hidden.pop()
    if head.task == "regression":
        parameters["loss"] = head.loss.name
    return estimator_around(FittedModel(Ensemble(encoder, [Member(net)]), head, parameters))


def _rebuilt(
    net: Network,
    sizes: list[int],
    activations: list[str],
    sources: Sequence[int],
    tail: np.ndarray,
    keep: int,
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


def _with_output(net: Network, head: Head) -> Network:
    """The same logits under the head's activation. Two that compete become their difference."""
    sizes = [*net.sizes[1:-1], head.n_outputs]
    activations = [*net.activations[:-1], head.output]
    last = np.vstack([net.weights[-1], net.biases[-1]])
    tail = last if net.sizes[-1] == head.n_outputs else last[:, 1] - last[:, 0]
    return _rebuilt(
        net, sizes, activations, net.structure.sources, tail.ravel(), len(net.mask) - last.size
    )
