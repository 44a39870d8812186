"""Schedules: a multiplier for each moment of a run, whose progress goes from 0 to 1."""

from collections.abc import Callable

import numpy as np

from neurolet import checks

Schedule = Callable[[np.ndarray], np.ndarray]
WARM_UP = 0.05


def linear(progress: np.ndarray) -> np.ndarray:
    return 1 - progress


def cosine(progress: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.cos(np.pi * progress)


def warm_cosine(progress: np.ndarray) -> np.ndarray:
    return np.minimum(progress / WARM_UP, cosine(np.maximum(progress - WARM_UP, 0) / (1 - WARM_UP)))


def flat_cosine(progress: np.ndarray) -> np.ndarray:
    return cosine(np.maximum(2 * progress - 1, 0))


SCHEDULES: dict[str, Schedule | None] = {
    "constant": None,
    "linear": linear,
    "cosine": cosine,
    "warm_cosine": warm_cosine,
    "flat_cosine": flat_cosine,
}


def choose_schedule(schedule: str | Schedule | None) -> Schedule | None:
    if schedule is None or callable(schedule):
        return schedule
    return SCHEDULES[checks.one_of("schedule", schedule, SCHEDULES)]
