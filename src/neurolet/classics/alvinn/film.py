"""An animation of a journey: the view ahead, what the network sees, and what it answers."""

from typing import Any

import numpy as np

from neurolet.classics.alvinn.driver import Driver
from neurolet.classics.alvinn.journey import Journey
from neurolet.classics.alvinn.road import LOOK_AHEAD, Pose
from neurolet.classics.alvinn.sensors import photograph, scan, to_picture
from neurolet.classics.alvinn.steering import N_UNITS
from neurolet.extras import require
from neurolet.files import PathLike, replacing

VIEW = (240, 180)  # width and height, in pixels
PANEL = (244, 128)  # left edge and width of the column beside the view
# Colours are indices into a palette of a few greys, which keeps the file small, and one accent.
N_GREYS = 15
BLACK = 0
WHITE = N_GREYS - 1
ACCENT = N_GREYS
PALETTE = [*np.linspace(0, 255, N_GREYS).astype(int).repeat(3), 255, 140, 0]


def write_gif(driver: Driver, journey: Journey, path: PathLike, n_frames: int = 300) -> None:
    """Film the start of a journey at ten frames a second.

    Args:
        driver: The one that drove.
        journey: What `drive` returned.
        path: The GIF file to write.
        n_frames: The most frames, one a metre.
    """
    rng = np.random.default_rng(0)
    poses = Pose(*(values[:n_frames] for values in journey.poses))
    noiseless = journey.road._replace(noise=np.zeros_like(journey.road.noise))
    views = photograph(noiseless, poses, rng, shape=(VIEW[1], VIEW[0]))
    camera = photograph(journey.road, poses, rng)
    ranges = scan(journey.road, poses, rng)
    outputs = driver.look(camera, ranges)[:, :N_UNITS]
    first, *rest = map(_frame, views, camera, ranges, outputs, journey.curvature, poses.metre)
    with replacing(path) as draft:
        first.save(draft, "GIF", save_all=True, append_images=rest, duration=100, loop=0)


def _frame(
    view: np.ndarray,
    camera: np.ndarray,
    ranges: np.ndarray,
    outputs: np.ndarray,
    curvature: float,
    metre: int,
) -> Any:
    left, width = PANEL
    canvas = np.full((VIEW[1] + 14, left + width), BLACK, np.uint8)
    canvas[: VIEW[1], : VIEW[0]] = _greys(view)
    canvas[:120, left:] = _greys(camera).repeat(4, axis=0).repeat(4, axis=1)
    canvas[123:147, left:] = _greys(ranges).repeat(3, axis=0).repeat(4, axis=1)
    frame = require("PIL.Image", "alvinn").fromarray(canvas)
    frame.putpalette(PALETTE)
    draw = require("PIL.ImageDraw", "alvinn").Draw(frame)
    draw.line(_arc(curvature), fill=ACCENT, width=3)
    for unit, height in enumerate(outputs / outputs.max()):
        x = left + (unit + 0.5) * width / N_UNITS
        draw.line([(x, VIEW[1]), (x, VIEW[1] - 30 * height)], fill=ACCENT, width=2)
    draw.fontmode = "1"  # smoothed letters would blend palette indices
    draw.text((3, VIEW[1] + 1), f"{metre} m", fill=WHITE)
    draw.text((left, VIEW[1] + 1), "camera, range, steering", fill=WHITE)
    return frame


def _greys(image: np.ndarray) -> np.ndarray:
    return np.rint(image.clip(0, 1) * WHITE)


def _arc(curvature: float) -> list[tuple[float, float]]:
    """The path being steered, from the bottom of the view to the point aimed at."""
    distance = np.linspace(3, LOOK_AHEAD, 8)
    turn = curvature * distance
    chord = distance * np.sinc(turn / (2 * np.pi))
    x, y = to_picture(chord * np.cos(turn / 2), chord * np.sin(turn / 2))
    return list(zip(x * VIEW[0], np.minimum(y, 0.99) * VIEW[1], strict=True))
