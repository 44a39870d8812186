"""Curvature as a hill of activity over 45 output units, and back."""

import numpy as np

N_UNITS = 45
SHARPEST_TURN = 1 / 10  # the first unit's curvature, to the left; the last turns as hard right
STRAIGHT = N_UNITS // 2
HILL = (0.0, 0.10, 0.32, 0.61, 0.89, 1.0, 0.89, 0.61, 0.32, 0.10, 0.0)


def to_unit(curvature: np.ndarray) -> np.ndarray:
    """The place among the units, as a real number, that stands for each curvature."""
    return STRAIGHT * (1 - np.clip(curvature / SHARPEST_TURN, -1, 1))


def to_curvature(unit: np.ndarray) -> np.ndarray:
    return SHARPEST_TURN * (1 - unit / STRAIGHT)


def hills(unit: np.ndarray) -> np.ndarray:
    """(examples, 45) of targets, each with its summit at `unit`."""
    slope = np.arange(len(HILL)) - len(HILL) // 2
    return np.interp(np.arange(N_UNITS) - unit[:, None], slope, HILL).astype(np.float32)


def summit(outputs: np.ndarray) -> np.ndarray:
    """The centre of mass of the hill around each row's most active unit."""
    units = np.arange(N_UNITS)
    hill = outputs * (np.abs(units - outputs.argmax(axis=1)[:, None]) < len(HILL) // 2)
    return hill @ units / hill.sum(axis=1)
