"""Driving in closed loop: what the network sees next depends on how it has just steered."""

import math
from dataclasses import dataclass

import numpy as np

from neurolet.classics.alvinn.driver import Driver
from neurolet.classics.alvinn.road import Pose, Road, along_and_across, make_road, place
from neurolet.classics.alvinn.sensors import photograph, scan
from neurolet.classics.alvinn.snapshots import DRIVING, random_stream

CAR_WIDTH = 1.8
STEP = 1.0  # metres between frames: ten frames a second at 36 km/h
LONGEST_KM = 1000


@dataclass(frozen=True, repr=False)
class Journey:
    """A `road`; each frame's `poses`, `curvature` and `offset`; and the `departures`."""

    road: Road
    poses: Pose
    curvature: np.ndarray
    offset: np.ndarray
    departures: list[int]  # the metres of road at which a wheel left it

    def summary(self) -> dict[str, float]:
        """Return the distance, the departures, the longest run and the offsets, by name."""
        length = int(self.poses.metre[-1]) + 1
        return {
            "km": length / 1000,
            "departures": len(self.departures),
            "longest_run_km": int(np.diff([0, *self.departures, length]).max()) / 1000,
            "mean_offset_m": round(float(np.abs(self.offset).mean()), 3),
            "worst_offset_m": round(float(np.abs(self.offset).max()), 3),
        }

    def __repr__(self) -> str:
        return (
            "Drove {km:g} km and left the road {departures} times; "
            "{mean_offset_m:.2f} m off centre on average, {worst_offset_m:.2f} m at worst"
        ).format(**self.summary())


def drive(driver: Driver, km: float = 10.0, random_state: int | None = 0) -> Journey:
    """Drive a new road. If a wheel leaves it, that is counted and the car is put back.

    Args:
        driver: Who steers.
        km: The road's length.
        random_state: Seeds the road and the sensors' noise.

    Returns:
        A record of every frame.
    """
    if not 0.01 <= km <= LONGEST_KM:
        raise ValueError(f"km must be between 0.01 and {LONGEST_KM}, not {km}")
    rng = random_stream(DRIVING, random_state)
    length = round(km * 1000)
    road = make_road(length, rng)
    zero = np.zeros(1)
    pose = place(road, np.array([0]), zero, zero)
    outputs = None
    log = []
    departures = []
    while True:
        offset = along_and_across(road, pose)[1][0]
        metre = int(pose.metre[0])
        if abs(offset) + CAR_WIDTH / 2 > road.width[metre] / 2:
            departures.append(metre)
            pose = place(road, pose.metre, zero, zero)
        outputs = driver.look(photograph(road, pose, rng), scan(road, pose, rng), outputs)
        curvature = driver.decide(outputs)[0]
        log.append((*(values[0] for values in pose), curvature, offset))
        if metre == length - 1:
            *poses, curvatures, offsets = map(np.array, zip(*log, strict=True))
            return Journey(road, Pose(*poses), curvatures, offsets, departures)
        pose = _advance(road, pose, curvature)
        pose = pose._replace(metre=np.minimum(pose.metre, length - 1))


def _advance(road: Road, pose: Pose, curvature: float) -> Pose:
    """Move one step along an arc."""
    turn = curvature * STEP
    chord = pose.heading[0] + turn / 2
    x = pose.x + STEP * math.cos(chord)
    y = pose.y + STEP * math.sin(chord)
    moved = Pose(x, y, pose.heading + turn, pose.metre)
    along, _ = along_and_across(road, moved)
    return moved._replace(metre=pose.metre + along.round().astype(int))
