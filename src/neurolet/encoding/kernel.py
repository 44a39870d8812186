"""The table that blocks are lowered to, and the one compiled routine that runs it.

Each feature reads `numbers[source]` or `codes[source]` and writes place `slot` of one output.
Where `period` is not 0, a number x is first replaced by x - floor(x / period) * period.

| operation | output    | value                                                 | if missing|
| SCALED    | dense     | z / sqrt(1 + (bend * z)²), z = (x - centre) / scale   | 0         |
| WAVE      | dense     | cos((x - centre) / scale)                             | 0         |
| MISSING   | dense     | 0                                                     | 1         |
| LEVEL     | dense     | 1 if the code is `first`, else 0                      |           |
| PRODUCT   | dense     | dense[first] * dense[count], both earlier slots       |           |
| CURVE     | positions | the place of x among `count` knots from `first`       | x = centre|
| CODE      | embedded  | the code, which is below `count`                      |           |
| CROSS     | embedded  | 1 + the place of a key among `count` from `first`, or 0 |         |

z is kept within ±LARGEST_Z. Knots and keys lie in `constants`. A key is the code + scale ×
`codes[other]`, or × the bin of `numbers[other]` among the `n_edges` constants after the keys.
"""

import math

import numpy as np

from neurolet.kernels.compiler import compiled, inlined

SCALED, WAVE, MISSING, LEVEL, PRODUCT, CURVE, CODE, CROSS = range(8)
LARGEST_Z = 1e18
ROWS_IN_CACHE = 32

FEATURE = np.dtype(
    [(name, np.uint32) for name in ("operation", "source", "slot", "first", "count")]
    + [(name, np.uint32) for name in ("other", "n_edges")]
    + [(name, np.float64) for name in ("centre", "scale", "bend", "period")],
    align=True,
)


def plain_run(features: np.ndarray) -> np.ndarray:
    """(3, n): the centres, scales and bends of the first n features, which scale numbers 0 to n.

    Most tables start so, and laid out like this they can be computed a vector at a time.
    """
    order = np.arange(len(features))
    plain = (features["operation"] == SCALED) & (features["period"] == 0)
    plain &= (features["source"] == order) & (features["slot"] == order)
    run = features[: np.append(plain, False).argmin()]
    return np.array([run["centre"], run["scale"], run["bend"]])


@inlined
def _scaled(x: float, centre: float, scale: float, bend: float) -> float:
    z = (x - centre) / scale if x == x else 0.0
    z = LARGEST_Z if z > LARGEST_Z else -LARGEST_Z if z < -LARGEST_Z else z
    return z / math.sqrt(1.0 + (bend * z) * (bend * z))


@inlined
def _place(xs: np.ndarray, n_rows: int, knots: np.ndarray, first: int, count: int) -> None:
    """Replace each of `xs[0, :n_rows]` by its knot index plus fraction, in [0, count - 1].

    The rows bisect in step, so the processor need not wait for, or guess, any one comparison.
    """
    for r in range(n_rows):
        xs[1, r] = first
    span = count - 1
    while span > 1:
        half = span >> 1
        for r in range(n_rows):
            xs[1, r] += half * (knots[np.uint64(np.int64(xs[1, r]) + half)] <= xs[0, r])
        span -= half
    for r in range(n_rows):
        low = np.uint64(np.int64(xs[1, r]))
        fraction = (xs[0, r] - knots[low]) / (knots[low + np.uint64(1)] - knots[low])
        fraction = fraction if fraction > 0.0 else 0.0
        xs[0, r] = xs[1, r] - first + (fraction if fraction < 1.0 else 1.0)


@inlined
def _at_most(x: float, constants: np.ndarray, first: int, count: int) -> int:
    """How many of some rising constants are at most x."""
    low = np.int64(first)
    span = np.int64(count)
    while span > 1:
        half = span >> 1
        low += half * (constants[np.uint64(low + half)] <= x)
        span -= half
    return low - first + (constants[low] <= x)


@compiled
def encode_rows(
    numbers: np.ndarray,
    codes: np.ndarray,
    n_rows: int,
    features: np.ndarray,
    run: np.ndarray,
    constants: np.ndarray,
    dense: np.ndarray,
    positions: np.ndarray,
    embedded: np.ndarray,
) -> int:
    """Fill the first rows of the last three, and count the infinite numbers on the way.

    `run` is `plain_run(features)`.
    """
    n_infinite = 0
    xs = np.empty((2, ROWS_IN_CACHE))
    for start in range(0, n_rows, ROWS_IN_CACHE):
        stop = min(start + ROWS_IN_CACHE, n_rows)
        for row in range(start, stop):
            for j in range(numbers.shape[1]):
                n_infinite += abs(numbers[row, j]) == math.inf
            for j in range(run.shape[1]):
                dense[row, j] = _scaled(numbers[row, j], run[0, j], run[1, j], run[2, j])
        for i in range(run.shape[1], len(features)):
            feature = features[i]
            operation = feature.operation
            source = feature.source
            slot = feature.slot
            first = feature.first
            count = feature.count
            centre = feature.centre
            scale = feature.scale
            period = feature.period
            for row in range(start, stop):
                if operation == LEVEL:
                    dense[row, slot] = codes[row, source] == first
                elif operation == PRODUCT:
                    dense[row, slot] = dense[row, first] * dense[row, count]
                elif operation == CODE:
                    embedded[row, slot] = (
                        codes[row, source] if 0 <= codes[row, source] < count else 0
                    )
                elif operation == CROSS:
                    if feature.n_edges:
                        x = numbers[row, feature.other]
                        other = _at_most(x, constants, first + count, feature.n_edges)
                    else:
                        other = codes[row, feature.other]
                    key = codes[row, source] + scale * other
                    place = _at_most(key, constants, first, count)
                    known = place > 0 and constants[first + place - 1] == key
                    embedded[row, slot] = place if known else 0
                else:
                    x = numbers[row, source]
                    if period != 0.0:
                        x -= np.floor(x / period) * period
                    if operation == SCALED:
                        dense[row, slot] = _scaled(x, centre, scale, feature.bend)
                    elif operation == CURVE:
                        xs[0, row - start] = x if x == x else centre
                    elif operation == WAVE:
                        dense[row, slot] = math.cos((x - centre) / scale) if x == x else 0.0
                    else:
                        dense[row, slot] = x != x
            if operation == CURVE:
                _place(xs, stop - start, constants, np.int64(first), np.int64(count))
                for row in range(start, stop):
                    positions[row, slot] = xs[0, row - start]
    return n_infinite
