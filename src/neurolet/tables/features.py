"""The encoder's arithmetic: a table of features, and the one routine that computes them.

Each feature reads `numbers[source]` or `codes[source]` and writes place `slot` of one output.
Where `period` is not 0, a number x is first replaced by x - floor(x / period) * period.

| operation | output    | value                                                 | for a gap |
| SCALED    | dense     | z / sqrt(1 + (bend * z)²), z = (x - centre) / scale   | 0         |
| WAVE      | dense     | cos((x - centre) / scale)                             | 0         |
| GAP       | dense     | 0                                                     | 1         |
| LEVEL     | dense     | 1 if the code is `first`, else 0                      |           |
| PRODUCT   | dense     | dense[first] * dense[count], both earlier slots       |           |
| CURVE     | positions | the place of x among knots[first : first + count]     | `centre`  |
| CODE      | embedded  | the code, which is below `count`                      |           |

z is kept within ±LARGEST_Z. A gap's CURVE is the place of x = `centre`.
"""

import math

import numpy as np

from neurolet.kernels.compiler import compiled, inlined, routine

SCALED, WAVE, GAP, LEVEL, PRODUCT, CURVE, CODE = range(7)
LARGEST_Z = 1e18

FEATURE = np.dtype(
    [(name, np.uint32) for name in ("operation", "source", "slot", "first", "count")]
    + [(name, np.float64) for name in ("centre", "scale", "bend", "period")],
    align=True,
)


@inlined
def _place(x: float, knots: np.ndarray, first: int, count: int) -> float:
    """Knot index plus fraction, in [0, count - 1].

    Counting the knots below x vectorises. Bisection mispredicts, and took several times as long.
    """
    one, below = np.uint64(1), np.uint64(0)
    for k in range(np.uint64(first) + one, np.uint64(first + count)):
        below += np.uint64(knots[k] <= x)
    low = np.uint64(first) + min(below, np.uint64(count - 2))
    fraction = (x - knots[low]) / (knots[low + one] - knots[low])
    fraction = fraction if fraction > 0.0 else 0.0
    return np.int64(low - first) + (fraction if fraction < 1.0 else 1.0)


@routine
def encode_row(
    numbers: np.ndarray,
    codes: np.ndarray,
    features: np.ndarray,
    knots: np.ndarray,
    dense: np.ndarray,
    positions: np.ndarray,
    embedded: np.ndarray,
) -> None:
    """Fill the last three from one parsed row. All arguments are 1-D."""
    for i in range(len(features)):
        feature = features[i]
        operation, slot = feature.operation, feature.slot
        if operation == LEVEL:
            dense[slot] = codes[feature.source] == feature.first
            continue
        if operation == PRODUCT:
            dense[slot] = dense[feature.first] * dense[feature.count]
            continue
        if operation == CODE:
            code = codes[feature.source]
            embedded[slot] = code if 0 <= code < feature.count else 0
            continue
        x = numbers[feature.source]
        if feature.period != 0.0:
            x -= np.floor(x / feature.period) * feature.period
        gap = x != x
        x = feature.centre if gap else x
        if operation == SCALED:
            z = min(max((x - feature.centre) / feature.scale, -LARGEST_Z), LARGEST_Z)
            dense[slot] = z / math.sqrt(1.0 + (feature.bend * z) * (feature.bend * z))
        elif operation == CURVE:
            positions[slot] = _place(x, knots, feature.first, feature.count)
        elif operation == WAVE:
            dense[slot] = 0.0 if gap else math.cos((x - feature.centre) / feature.scale)
        else:
            dense[slot] = gap


@compiled(allocates=False)
def encode_rows(
    numbers: np.ndarray,
    codes: np.ndarray,
    features: np.ndarray,
    knots: np.ndarray,
    dense: np.ndarray,
    positions: np.ndarray,
    embedded: np.ndarray,
) -> None:
    for i in range(len(numbers)):
        encode_row(numbers[i], codes[i], features, knots, dense[i], positions[i], embedded[i])
