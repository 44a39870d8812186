"""ALVINN's method on a simulator that is not ours: Gymnasium's CarRacing.

    pip install gymnasium box2d pygame-ce
    python benchmarks/car_racing.py

A teacher that knows the track drives unsteadily and labels its frames. The network then steers
round other tracks from the frames alone, while a cruise control holds the speed.
"""

import argparse
import os
import time

os.environ.setdefault("SDL_VIDEODRIVER", "dummy")

import numpy as np
from gymnasium.envs.box2d.car_racing import FPS, TRACK_WIDTH, CarRacing

from neurolet.classics import alvinn
from neurolet.classics.alvinn.road import curvature_towards

SPEED = 40.0  # the simulator's units a second; the car is 5 long and the track 13 wide
STEPS_A_FRAME = 5  # the network steers ten times a second
LOOK_AHEAD = 4  # tiles of 3.5 units
WHEELBASE = 3.24
TRAINING_TRACKS = range(12)
SCORED_TRACKS = range(1000, 1010)


class Race(CarRacing):
    """CarRacing, less the drawing of frames that nobody looks at, which is most of its cost."""

    watched = True

    def _render(self, mode):
        return super()._render(mode) if self.watched else None

    def hold(self, curvature, speed=SPEED, n_steps=STEPS_A_FRAME):
        """Steer along an arc for a frame's time. Returns the next frame and whether it is over."""
        for step in range(n_steps):
            self.watched = step == n_steps - 1
            gas = np.clip(0.1 * (speed - self.speed()), 0, 0.3)
            action = np.array([-np.arctan(WHEELBASE * curvature), gas, 0])
            frame, _, over, _, _ = self.step(action)
            if over:
                break
        return frame, over

    def speed(self):
        return self.car.hull.linearVelocity.length

    def survey(self):
        """The teacher's curvature, and the car's distance from the centre line."""
        to_centre = np.array(self.track)[:, 2:] - tuple(self.car.hull.position)
        tile = np.argmin(np.hypot(*to_centre.T))
        goal = to_centre[(tile + LOOK_AHEAD) % len(to_centre)]
        sideways = self.track[tile][1]
        offset = abs(to_centre[tile] @ (np.cos(sideways), np.sin(sideways)))
        return curvature_towards(*goal, self.car.hull.angle + np.pi / 2), offset


def camera(frame):
    """30 × 32 greys of the ground ahead, without the car or the dashboard's steering gauge."""
    return frame[4:64, 16:80].reshape(30, 2, 32, 2, 3).mean(axis=(1, 3, 4)) / 255


def lap(track, steer):
    """Drive until the lap ends or the car's centre leaves the track."""
    race = Race()
    race.reset(seed=track)
    frame, over = race.hold(0.0, speed=0.0, n_steps=FPS)  # the view zooms in for a second
    offsets, speeds = [0.0], []
    while not over and offsets[-1] < TRACK_WIDTH and race.t < 90:
        frame, over = race.hold(steer(frame, race))
        offsets.append(race.survey()[1])
        speeds.append(race.speed())
    tiles = race.tile_visited_count / len(race.track)
    finished = over and max(offsets) < TRACK_WIDTH and tiles > race.lap_complete_percent
    return finished, tiles, max(offsets), np.percentile(speeds[20:] or [0], [1, 99])


def lessons():
    """Frames and their labels from a teacher whose hands shake, so that it has to recover."""
    rng = np.random.default_rng(0)
    images, curvatures, shake = [], [], 0.0

    def teacher(frame, race):
        nonlocal shake
        images.append(camera(frame))
        curvatures.append(race.survey()[0])
        shake = 0.8 * shake + rng.normal(0, 0.008)
        return curvatures[-1] + shake

    for track in TRAINING_TRACKS:
        lap(track, teacher)
    return np.array(images), np.array(curvatures)


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    images, curvatures = lessons()
    start = time.process_time()
    driver = alvinn.Driver(alvinn.imitate(images, curvatures, epochs=30))
    print(f"trained on {len(images)} frames in {time.process_time() - start:.1f} CPU seconds")
    n_finished = 0
    for track in SCORED_TRACKS:
        finished, tiles, offset, (slow, fast) = lap(
            track, lambda frame, _: driver.steer(camera(frame)[None])[0]
        )
        n_finished += finished
        print(
            f"track {track}: {'finished' if finished else 'FAILED'}, {tiles:.0%} of tiles, at most "
            f"{offset:.1f} of {TRACK_WIDTH:.1f} off centre, speed {slow:.0f} to {fast:.0f}"
        )
    print(f"{n_finished} of {len(SCORED_TRACKS)} unseen tracks finished")


if __name__ == "__main__":
    main()
