"""What the sensors see from scattered places on simulated roads, with the right way to steer."""

from typing import NamedTuple

import numpy as np

from neurolet.classics.alvinn.road import LOOK_AHEAD, make_road, place, right_curvature
from neurolet.classics.alvinn.sensors import photograph, scan

# Training, scoring and driving draw on separate streams, so equal seeds never share a road.
TRAINING, SCORING, DRIVING = range(3)


class Snapshots(NamedTuple):
    camera: np.ndarray  # (snapshots, 30, 32)
    ranges: np.ndarray  # (snapshots, 8, 32)
    curvature: np.ndarray
    road_is_lighter: np.ndarray


def random_stream(purpose: int, random_state: int | None) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(random_state, spawn_key=[purpose]))


def take_snapshots(n: int, rng: np.random.Generator) -> Snapshots:
    """Views from up to 1.25 m and 8.6° off course, so that a learner also sees how to recover."""
    if n < 1:
        raise ValueError(f"the number of roads must be at least 1, not {n}")
    spacing = np.clip(1_000_000 // n, 1, 500)
    road = make_road(n * spacing, rng)
    metre = np.arange(n) * spacing
    pose = place(road, metre, rng.uniform(-1.25, 1.25, n), rng.uniform(-0.15, 0.15, n))
    return Snapshots(
        photograph(road, pose, rng),
        scan(road, pose, rng),
        right_curvature(road, pose),
        road.surface[metre + LOOK_AHEAD] > road.verge[metre + LOOK_AHEAD],
    )
