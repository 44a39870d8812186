"""Arrays as the kernels need them."""

import numpy as np
from numpy.typing import DTypeLike

from neurolet.kernels.layout import SLACK

CACHE_LINE = 64


def allocate(count: int, dtype: DTypeLike) -> np.ndarray:
    """Zeros that start on a cache line and have SLACK to spare at the end."""
    array = np.zeros(count + SLACK + CACHE_LINE, dtype)
    start = -array.ctypes.data % CACHE_LINE // array.itemsize
    return array[start : start + count + SLACK]


def with_slack(values: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    array = allocate(len(values), dtype)
    array[: len(values)] = values
    return array


def read_only(array: np.ndarray) -> np.ndarray:
    """A flat read-only view. Numba would compile again for a mix of these and writable arrays."""
    view = array.reshape(-1)
    view.flags.writeable = False
    return view
