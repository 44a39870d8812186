"""Random country roads, and a car's place on one. Lengths are metres; left is positive."""

from typing import NamedTuple

import numpy as np

SHARPEST_BEND = 1 / 30
LOOK_AHEAD = 7
SIGHT = 45  # a road runs on this far past its end, so that there is always something to see


class Road(NamedTuple):
    """One entry in each array for every metre of the centre line. Greys run from 0 to 1."""

    x: np.ndarray
    y: np.ndarray
    heading: np.ndarray
    width: np.ndarray
    surface: np.ndarray  # the road's grey
    verge: np.ndarray  # the ground's grey, which may be lighter or darker
    light: np.ndarray
    glare: np.ndarray  # how much brighter one side of the picture is
    sun: np.ndarray  # the direction in which shadows fall
    noise: np.ndarray  # the spread of each pixel's error
    tree_offset: np.ndarray  # how far to the left of the centre line a tree stands
    tree_radius: np.ndarray  # 0 where there is none
    tree_grey: np.ndarray


class Pose(NamedTuple):
    """Where cars are, one entry each. `metre` indexes the nearest point of the centre line."""

    x: np.ndarray
    y: np.ndarray
    heading: np.ndarray
    metre: np.ndarray


def make_road(length: int, rng: np.random.Generator) -> Road:
    """A road that keeps changing in bend, width, surface, light and what stands beside it."""
    metres = np.arange(length + SIGHT + 1)

    def drifting(low: float, high: float, every: int) -> np.ndarray:
        knots = np.arange(0, len(metres) + every, every)
        return np.interp(metres, knots, rng.uniform(low, high, len(knots)))

    heading = np.cumsum(drifting(-SHARPEST_BEND, SHARPEST_BEND, every=40))
    between = (heading + np.append(heading[0], heading[:-1])) / 2
    width = drifting(3.0, 5.0, every=100)
    surface, verge = _greys(len(metres), rng)
    radius = rng.uniform(0.2, 0.7, len(metres)) * (rng.random(len(metres)) < 1 / 10)
    clearance = rng.uniform(0.3, 4.0, len(metres))
    return Road(
        x=np.cumsum(np.cos(between)),
        y=np.cumsum(np.sin(between)),
        heading=heading,
        width=width,
        surface=surface,
        verge=verge,
        light=drifting(0.6, 1.2, every=150),
        glare=drifting(-0.15, 0.15, every=150),
        sun=drifting(-np.pi, np.pi, every=1000),
        noise=drifting(0.01, 0.06, every=150),
        tree_offset=rng.choice([-1, 1], len(metres)) * (width / 2 + radius + clearance),
        tree_radius=radius,
        tree_grey=rng.uniform(0.1, 0.6, len(metres)),
    )


def _greys(length: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The greys of road and verge, which change abruptly about every 500 m."""
    stretch = np.cumsum(rng.random(length) < 1 / 500)
    n_stretches = stretch[-1] + 1
    middle = rng.uniform(0.35, 0.6, n_stretches)
    contrast = rng.uniform(0.15, 0.45, n_stretches) * rng.choice([-1, 1], n_stretches)
    return (middle + contrast / 2)[stretch], (middle - contrast / 2)[stretch]


def place(road: Road, metre: np.ndarray, offset: np.ndarray, turn: np.ndarray) -> Pose:
    """Cars `offset` to the left of the centre line, pointing `turn` radians left of its course."""
    heading = road.heading[metre]
    x = road.x[metre] - offset * np.sin(heading)
    y = road.y[metre] + offset * np.cos(heading)
    return Pose(x, y, heading + turn, metre)


def along_and_across(road: Road, pose: Pose) -> tuple[np.ndarray, np.ndarray]:
    """How far each car is ahead of its point of the centre line, and how far to the left."""
    metre = pose.metre
    return ahead_and_left(pose.x - road.x[metre], pose.y - road.y[metre], road.heading[metre])


def ahead_and_left(
    east: np.ndarray, north: np.ndarray, heading: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A displacement as seen by someone who faces `heading`."""
    cos = np.cos(heading)
    sin = np.sin(heading)
    return east * cos + north * sin, north * cos - east * sin


def curvature_towards(east: np.ndarray, north: np.ndarray, heading: np.ndarray) -> np.ndarray:
    """The curvature of the arc that sets out along `heading` and makes that displacement."""
    ahead, left = ahead_and_left(east, north, heading)
    return 2 * left / (ahead**2 + left**2)


def right_curvature(road: Road, pose: Pose) -> np.ndarray:
    """The teacher's answer: the arc that meets the centre line LOOK_AHEAD metres on."""
    goal = pose.metre + LOOK_AHEAD
    return curvature_towards(road.x[goal] - pose.x, road.y[goal] - pose.y, pose.heading)
