"""Matrix arithmetic on flat arrays. A stride is the distance from one row to the next."""

from numpy import ndarray

from neurolet.kernels.compiler import inlined, routine
from neurolet.kernels.layout import padded
from neurolet.kernels.tiles import TILE_VECTORS, multiply_tile, transpose_square
from neurolet.kernels.vectors import (
    after,
    broadcast,
    lanes,
    load,
    load_first,
    spread,
    store,
    store_first,
    total,
)

DEPTH_IN_CACHE = 128  # this many rows of a panel of B stay in the first-level cache


@routine
def multiply(
    c: ndarray,
    c_stride: int,
    a: ndarray,
    a_stride: int,
    a_step: int,
    b: ndarray,
    b_stride: int,
    height: int,
    width: int,
    depth: int,
    adds: bool,
) -> None:
    """C = A B, or C += A B, where A[i, k] is `a[i * a_stride + k * a_step]`.

    With its two strides swapped A is transposed, so this one product serves the forward pass,
    the deltas and the gradient. Each sum runs over k in order, however the work is tiled.
    """
    panel = TILE_VECTORS * lanes(c)
    k = 0
    while k < depth:
        k_count = depth - k if depth - k < 3 * DEPTH_IN_CACHE // 2 else DEPTH_IN_CACHE
        j = 0
        while j < width:
            i = 0
            while i < height:
                i += multiply_tile(
                    after(c, i * c_stride + j),
                    c_stride,
                    after(a, i * a_stride + k * a_step),
                    a_stride,
                    a_step,
                    after(b, k * b_stride + j),
                    b_stride,
                    height - i,
                    width - j,
                    k_count,
                    adds or k > 0,
                )
            j += panel
        k += k_count


@inlined
def multiply_row(c: ndarray, a: ndarray, b: ndarray, width: int, depth: int, adds: bool) -> None:
    """c = a B, or c += a B, for one row a, with `multiply`'s sums. It overruns c."""
    for j in range(0, width, TILE_VECTORS * lanes(c)):
        multiply_tile(
            after(c, j), 0, a, 0, 1, after(b, j), width, 1, padded(width - j), depth, adds
        )


@inlined
def outer_product(c: ndarray, a: ndarray, b: ndarray, height: int, width: int) -> None:
    """C = a bᵀ. Each row's overrun is covered by the next."""
    if width == 1:
        a, b = b, a
        width = height
        height = 1
    for i in range(height):
        for j in range(0, width, lanes(c)):
            store(c, i * width + j, broadcast(a, i) * load(b, j))


@routine
def multiply_vector(
    c: ndarray, c_stride: int, a: ndarray, b: ndarray, height: int, depth: int, adds: bool
) -> None:
    """c = A b, or c += A b, as dot products: `multiply` would use one lane in each vector."""
    for i in range(height):
        sums = spread(c, 0)
        for k in range(0, depth, lanes(c)):
            sums += load_first(a, i * depth + k, depth - k) * load_first(b, k, depth - k)
        cell = after(c, i * c_stride)
        cell[0] = cell[0] + total(sums) if adds else total(sums)


@routine
def transpose(
    target: ndarray,
    target_stride: int,
    source: ndarray,
    source_stride: int,
    height: int,
    width: int,
) -> None:
    """Transpose `source`, height × width, in whole squares: both arrays need the slack."""
    if target_stride == 1 or source_stride == 1:  # one row and one column look alike in memory
        for i in range(0, height * width, lanes(target)):
            store(target, i, load(source, i))
        return
    for i in range(0, height, lanes(target)):
        for j in range(0, width, lanes(target)):
            corner = after(source, i * source_stride + j)
            transpose_square(
                after(target, j * target_stride + i), target_stride, corner, source_stride
            )


@inlined
def clear(array: ndarray, count: int) -> None:
    for i in range(0, count, lanes(array)):
        store_first(array, i, 0, count - i)
