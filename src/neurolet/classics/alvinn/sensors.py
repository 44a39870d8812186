"""The camera and the range finder on the car's roof, by casting a ray through every pixel."""

import math

import numpy as np

from neurolet.classics.alvinn.road import SIGHT, Pose, Road
from neurolet.kernels.compiler import compiled, routine

CAMERA_SHAPE = (30, 32)
RANGE_SHAPE = (8, 32)
HEIGHT = 2.5
PITCH = math.radians(22)  # downwards, so that the picture runs from 3 m to 36 m ahead
HALF_WIDTH = math.tan(math.radians(35))  # of the picture, one unit in front of the lens
HALF_HEIGHT = math.tan(math.radians(18))
SHADOW_LENGTH = 3.0


def photograph(
    road: Road, pose: Pose, rng: np.random.Generator, shape: tuple[int, int] = CAMERA_SHAPE
) -> np.ndarray:
    """(cars, rows, columns) of brightness from 0 to 1."""
    grey, _ = _cast_rays(road, pose, *shape)
    light, glare, noise = (
        values[pose.metre, None, None].astype(np.float32)
        for values in (road.light, road.glare, road.noise)
    )
    grey *= light * (1 + glare * np.linspace(-1, 1, shape[1], dtype=np.float32))
    grey += noise * rng.standard_normal(grey.shape, np.float32)
    return grey.clip(0, 1, out=grey)


def scan(road: Road, pose: Pose, rng: np.random.Generator) -> np.ndarray:
    """(cars, 8, 32) of nearness: 0 where a beam reaches the ground, more where it stops short."""
    _, nearness = _cast_rays(road, pose, *RANGE_SHAPE)
    return nearness + np.float32(0.02) * rng.standard_normal(nearness.shape, np.float32)


def to_picture(ahead: np.ndarray, left: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where points on the ground appear, as shares of the picture's width and height."""
    depth = ahead * math.cos(PITCH) + HEIGHT * math.sin(PITCH)
    down = HEIGHT * math.cos(PITCH) - ahead * math.sin(PITCH)
    return (1 - left / depth / HALF_WIDTH) / 2, (1 + down / depth / HALF_HEIGHT) / 2


@compiled
def _cast_rays(road: Road, pose: Pose, n_rows: int, n_columns: int) -> tuple:
    """The grey and the nearness of what each ray meets, both (cars, rows, columns)."""
    grey = np.empty((len(pose.x), n_rows, n_columns), np.float32)
    nearness = np.empty_like(grey)
    line = np.empty((SIGHT, 4))
    trees = np.empty((SIGHT, 6))
    for car in range(len(pose.x)):
        n_trees = _list_in_sight(road, pose, car, line, trees)
        start = pose.metre[car]
        point = 0
        cos = math.cos(pose.heading[car])
        sin = math.sin(pose.heading[car])
        for row in range(n_rows):
            down = HALF_HEIGHT * ((2 * row + 1) / n_rows - 1)
            depth = HEIGHT / (math.sin(PITCH) + down * math.cos(PITCH))
            ahead = depth * (math.cos(PITCH) - down * math.sin(PITCH))
            pixel = 2 * depth * HALF_WIDTH / n_columns  # its width on the ground
            for column in range(n_columns):
                left = pixel * (n_columns / 2 - column - 0.5)
                point, across = _nearest_point(line, point, ahead, left)
                metre = start + point
                paved = min(max((road.width[metre] / 2 - abs(across)) / pixel + 0.5, 0.0), 1.0)
                east = pose.x[car] + ahead * cos - left * sin
                north = pose.y[car] + ahead * sin + left * cos
                verge = road.verge[metre] + 0.06 * _ripple(0.31 * east) * _ripple(0.23 * north)
                ground = paved * road.surface[metre] + (1 - paved) * verge
                grey[car, row, column], nearness[car, row, column] = _behind_trees(
                    trees, n_trees, ahead, left, ground
                )
    return grey, nearness


@routine
def _list_in_sight(road: Road, pose: Pose, car: int, line: np.ndarray, trees: np.ndarray) -> int:
    """Describe what lies in sight, as (ahead, left) of the car, and return the number of trees.

    A row of `line` is a point and its direction. A row of `trees` is a trunk's place, radius and
    grey, and the place of its crown's shadow.
    """
    heading = pose.heading[car]
    cos = math.cos(heading)
    sin = math.sin(heading)
    n_trees = 0
    for point in range(SIGHT):
        metre = pose.metre[car] + point
        east = road.x[metre] - pose.x[car]
        north = road.y[metre] - pose.y[car]
        ahead = east * cos + north * sin
        left = north * cos - east * sin
        course = road.heading[metre] - heading
        line[point, 0] = ahead
        line[point, 1] = left
        line[point, 2] = math.cos(course)
        line[point, 3] = math.sin(course)
        if road.tree_radius[metre] > 0:
            tree = trees[n_trees]
            tree[0] = ahead - road.tree_offset[metre] * line[point, 3]
            tree[1] = left + road.tree_offset[metre] * line[point, 2]
            tree[2] = road.tree_radius[metre]
            tree[3] = road.tree_grey[metre]
            tree[4] = tree[0] + SHADOW_LENGTH * math.cos(road.sun[metre] - heading)
            tree[5] = tree[1] + SHADOW_LENGTH * math.sin(road.sun[metre] - heading)
            n_trees += 1
    return n_trees


@routine
def _nearest_point(line: np.ndarray, point: int, ahead: float, left: float) -> tuple[int, float]:
    """Walk along the centre line from `point` until level with a spot; say how far off it is."""
    for step in (1, -1):
        while 0 <= point + step < len(line):
            dx = ahead - line[point, 0]
            dy = left - line[point, 1]
            if step * (dx * line[point, 2] + dy * line[point, 3]) <= 0.5:
                break
            point += step
    dx = ahead - line[point, 0]
    dy = left - line[point, 1]
    return point, dy * line[point, 2] - dx * line[point, 3]


@routine
def _behind_trees(
    trees: np.ndarray, n_trees: int, ahead: float, left: float, ground: float
) -> tuple[float, float]:
    """The grey and nearness of a ray to a spot on the ground, which trees may shade or hide."""
    reach = 1.0
    grey = 0.0
    shade = 0.0
    length_squared = ahead**2 + left**2
    for i in range(n_trees):
        radius = trees[i, 2]
        from_shadow = (ahead - trees[i, 4]) ** 2 + (left - trees[i, 5]) ** 2
        if from_shadow < (3 * radius) ** 2:
            shade = max(shade, min(2 - 2 * from_shadow / (3 * radius) ** 2, 1.0))
        closest = ahead * trees[i, 0] + left * trees[i, 1]
        overlap = radius**2 * length_squared - (ahead * trees[i, 1] - left * trees[i, 0]) ** 2
        if overlap > 0 and closest > 0:
            entry = max(closest - math.sqrt(overlap), 0.0) / length_squared
            if entry < reach:
                reach = entry
                grey = trees[i, 3]
    return (grey if reach < 1 else ground * (1 - 0.3 * shade)), 1 - reach


@routine
def _ripple(phase: float) -> float:
    """A triangle wave between -1 and 1, which mottles the verge."""
    return 4 * abs(phase - math.floor(phase) - 0.5) - 1
