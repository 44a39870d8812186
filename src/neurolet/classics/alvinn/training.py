"""Training a network to steer: as in 1989, and our way."""

import numpy as np

import neurolet as nl
from neurolet.classics.alvinn.driver import retina
from neurolet.classics.alvinn.snapshots import TRAINING, random_stream, take_snapshots
from neurolet.classics.alvinn.steering import N_UNITS, hills, to_unit


def train_faithful(
    *, n_roads: int = 1200, epochs: int = 40, random_state: int | None = 0
) -> nl.Network:
    """Train the 1,217-29-46 network of 1989, by backpropagation with momentum.

    The last output says whether the road is lighter than the verge, and is the last input of the
    next frame. That input is random for the first half of training, or it would just be copied.
    `n_roads`, `epochs`, `random_state` and the result are as for `train`.
    """
    rng = random_stream(TRAINING, random_state)
    seen = take_snapshots(n_roads, rng)
    X = np.column_stack([retina(seen.camera, seen.ranges), np.empty(n_roads, np.float32)])
    y = np.column_stack([hills(to_unit(seen.curvature).round()), seen.road_is_lighter])
    network = nl.Network([X.shape[1], 29, y.shape[1]], activation="sigmoid", output="sigmoid")
    for values in (*network.weights, *network.biases):
        values[...] = rng.uniform(-0.05, 0.05, values.shape)
    # Start at the targets' mean, or the first updates saturate hidden units to get there.
    network.biases[-1][:N_UNITS] = -2
    network.metadata["alvinn"] = {"design": "faithful"}
    for epoch in range(epochs):
        X[:, -1] = rng.random(n_roads) if epoch < epochs / 2 else seen.road_is_lighter
        nl.train(
            network,
            X,
            y,
            loss="squared_error",
            optimizer=nl.SGD(learning_rate=0.5, momentum=0.9),
            batch_size=1,
            epochs=1,
            resume=epoch > 0,
            random_state=rng,
        )
    return network


def train(*, n_roads: int = 40_000, epochs: int = 8, random_state: int | None = 0) -> nl.Network:
    """Train our network on simulated roads.

    Args:
        n_roads: How many snapshots to learn from.
        epochs: Passes over them.
        random_state: Seeds the roads and the training.

    Returns:
        A network for `Driver`.
    """
    seen = take_snapshots(n_roads, random_stream(TRAINING, random_state))
    return imitate(
        seen.camera, seen.curvature, ranges=seen.ranges, epochs=epochs, random_state=random_state
    )


def imitate(
    camera: np.ndarray,
    curvature: np.ndarray,
    *,
    ranges: np.ndarray | None = None,
    epochs: int = 8,
    random_state: int | None = 0,
) -> nl.Network:
    """Train our network on a teacher's steering. Each image is also seen in a mirror.

    Args:
        camera: Brightness, (images, 30, 32).
        curvature: (images,), positive to the left. Anything sharper than 0.1 is taken as full lock.
        ranges: The range finder's images, (images, 8, 32), if there is one.
        epochs: Passes over the images.
        random_state: Seeds the training.

    Returns:
        A network for `Driver`.
    """
    curvature = np.asarray(curvature, float)
    if curvature.shape != (len(camera),) or not np.isfinite(curvature).all():
        raise ValueError(f"curvature must be one finite number for each of {len(camera)} images")
    sensors = [camera] if ranges is None else [camera, ranges]
    X = np.vstack([retina(*sensors), retina(*(np.flip(images, -1) for images in sensors))])
    y = hills(to_unit(np.concatenate([curvature, -curvature])))
    network = nl.Network(
        [X.shape[1], 128, 128, N_UNITS],
        activation="relu",
        output="softmax",
        random_state=random_state,
    )
    network.metadata["alvinn"] = {"design": "deep"}
    nl.train(
        network,
        X,
        y / y.sum(axis=1, keepdims=True),
        loss="cross_entropy",
        optimizer=nl.Adam(learning_rate=2e-3, weight_decay=0.1),
        schedule="warm_cosine",
        batch_size=128,
        epochs=epochs,
        random_state=random_state,
    )
    network.training_state = {}  # Adam's moments would triple the file
    return network
