"""A trained network that turns sensor images into a curvature."""

import numpy as np

import neurolet as nl
from neurolet.classics.alvinn.sensors import CAMERA_SHAPE, RANGE_SHAPE
from neurolet.classics.alvinn.snapshots import SCORING, random_stream, take_snapshots
from neurolet.classics.alvinn.steering import N_UNITS, summit, to_curvature, to_unit
from neurolet.files import PathLike


def retina(camera: np.ndarray, ranges: np.ndarray | None = None) -> np.ndarray:
    """(images, inputs): each camera image with its exposure evened out, then its range image."""
    pixels = _flat(camera, CAMERA_SHAPE, "camera")
    pixels = pixels - pixels.mean(axis=1, keepdims=True)
    pixels /= 4 * pixels.std(axis=1, keepdims=True) + 1e-6
    return pixels if ranges is None else np.hstack([pixels, _flat(ranges, RANGE_SHAPE, "ranges")])


def _flat(images: np.ndarray, shape: tuple[int, int], name: str) -> np.ndarray:
    images = np.asarray(images, np.float32)
    if images.shape[1:] != shape:
        raise ValueError(f"{name} must be a stack of images of shape {shape}, not {images.shape}")
    return images.reshape(len(images), -1)


class Driver:
    """Steers with a `network` from `train`, `train_faithful` or `imitate`."""

    def __init__(self, network: nl.Network) -> None:
        about = getattr(network, "metadata", {}).get("alvinn")
        if about is None:
            raise ValueError("this is no ALVINN model: use `neurolet classics alvinn train`")
        self.network = network
        self._faithful = about["design"] == "faithful"

    @classmethod
    def load(cls, path: PathLike) -> "Driver":
        """Return the driver in the model file at `path`."""
        return cls(nl.load(path))

    def save(self, path: PathLike) -> None:
        """Write the network to `path` as a model file."""
        nl.save(self.network, path)

    def look(
        self,
        camera: np.ndarray,
        ranges: np.ndarray | None = None,
        previous: np.ndarray | None = None,
    ) -> np.ndarray:
        """Run the network.

        Args:
            camera: (images, 30, 32).
            ranges: (images, 8, 32), if the network was trained with them.
            previous: This method's answer for the frames just before.

        Returns:
            (images, outputs).
        """
        inputs = retina(camera, ranges)
        if not self._faithful:
            return self.network.predict(inputs)
        if previous is None:  # with no earlier frame, a first glance sets the feedback unit
            previous = self.network.predict(np.column_stack([inputs, np.full(len(inputs), 0.5)]))
        return self.network.predict(np.column_stack([inputs, previous[:, N_UNITS]]))

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        """Return the curvature, positive to the left, that each row of `look`'s `outputs` means."""
        steering = outputs[:, :N_UNITS]
        return to_curvature(steering.argmax(axis=1) if self._faithful else summit(steering))

    def steer(self, camera: np.ndarray, ranges: np.ndarray | None = None) -> np.ndarray:
        """Return the curvature, (images,), for unrelated `camera` and `ranges` images."""
        return self.decide(self.look(camera, ranges))

    def score(self, n_roads: int = 5000, random_state: int | None = 0) -> float:
        """Return the share of `n_roads` new snapshots, seeded by `random_state`, for which the unit
        chosen is within two of the right one.
        """
        seen = take_snapshots(n_roads, random_stream(SCORING, random_state))
        chosen = to_unit(self.steer(seen.camera, seen.ranges))
        return float(np.mean(np.abs(chosen.round() - to_unit(seen.curvature).round()) <= 2))
