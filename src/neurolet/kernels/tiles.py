"""The two matrix operations that must stay in registers: a tile of a product, and a transpose."""

from itertools import product

from llvmlite import ir
from numba.core import cgutils

from neurolet.kernels.vectors import I32, I64, N_REGISTERS, ArrayProxy, Emitter, instruction

# Six rows of this many vectors, one row of B and a broadcast fill the registers.
TILE_VECTORS = N_REGISTERS // 8


@instruction("aiaiiaiiiii", "i")
def multiply_tile(
    e: Emitter,
    c: ArrayProxy,
    c_stride: ir.Value,
    a: ArrayProxy,
    a_stride: ir.Value,
    a_step: ir.Value,
    b: ArrayProxy,
    b_stride: ir.Value,
    height: ir.Value,
    width: ir.Value,
    depth: ir.Value,
    adds: ir.Value,
) -> ir.Value:
    """The first rows of `matrices.multiply`, at most TILE_VECTORS wide. Returns how many."""
    add = e.ir.add
    mul = e.ir.mul
    lanes = e.vector.lanes

    def at(row: int | ir.Value, stride: ir.Value, column: int | ir.Value) -> ir.Value:
        row, column = (I64(x) if isinstance(x, int) else x for x in (row, column))
        return add(mul(row, stride), column)

    def emit(n_rows: int, n_vectors: int) -> None:
        cells = list(product(range(n_rows), range(0, n_vectors * lanes, lanes)))
        sums = {cell: cgutils.alloca_once_value(e.ir, e.constant(0)) for cell in cells}
        with e.ir.if_then(e.ir.icmp_signed("!=", adds, I64(0))):
            for i, j in cells:
                e.ir.store(e.load(c, at(i, c_stride, j)), sums[i, j])
        with cgutils.for_range(e.ir, depth) as loop:
            k = loop.index
            b_row = {j: e.load(b, at(k, b_stride, j)) for _, j in cells[:n_vectors]}
            for i in range(n_rows):
                a_cell = e.splat(e.ir.load(e.address(a, at(i, a_stride, mul(k, a_step)), I64(1))))
                for j, b_cells in b_row.items():
                    e.ir.store(
                        e.math("fmuladd", a_cell, b_cells, e.ir.load(sums[i, j])), sums[i, j]
                    )
        last = (n_vectors - 1) * lanes
        for i, j in cells:
            if j < last:
                e.store(c, at(i, c_stride, j), e.ir.load(sums[i, j]))
            else:
                left = e.ir.sub(width, I64(last))
                e.store_first(c, at(i, c_stride, j), e.ir.load(sums[i, j]), left)

    done = e.ir.append_basic_block("done")
    rows_done = cgutils.alloca_once_value(e.ir, I64(1))
    for n_vectors in range(TILE_VECTORS, 0, -1):
        with e.ir.if_then(e.ir.icmp_signed(">", width, I64((n_vectors - 1) * lanes))):
            for n_rows in (6 if n_vectors == TILE_VECTORS else 8, 4, 2, 1):
                with e.ir.if_then(e.ir.icmp_signed(">=", height, I64(n_rows))):
                    emit(n_rows, n_vectors)
                    e.ir.store(I64(n_rows), rows_done)
                    e.ir.branch(done)
            e.ir.branch(done)
    e.ir.branch(done)
    e.ir.position_at_end(done)
    return e.ir.load(rows_done)


@instruction("aiai", "-")
def transpose_square(
    e: Emitter,
    target: ArrayProxy,
    target_stride: ir.Value,
    source: ArrayProxy,
    source_stride: ir.Value,
) -> None:
    """Transpose lanes × lanes numbers, by swapping ever smaller corners between pairs of rows."""
    lanes = half = e.vector.lanes
    rows = [e.load(source, e.ir.mul(I64(i), source_stride)) for i in range(lanes)]
    while half := half // 2:
        upper = e.integers(lanes + j - half if j & half else j for j in range(lanes))
        lower = e.integers(lanes + j if j & half else j + half for j in range(lanes))
        rows = [
            e.ir.shuffle_vector(rows[i & ~half], rows[i | half], lower if i & half else upper)
            for i in range(lanes)
        ]
    for i, row in enumerate(rows):
        e.store(target, e.ir.mul(I64(i), target_stride), row)


@instruction("ai", "-")
def prefetch(e: Emitter, array: ArrayProxy, index: ir.Value) -> None:
    """Ask for `array[index]` to be brought into the cache. Any index is safe."""
    pointer = e.ir.bitcast(e.ir.gep(array.data, [index]), cgutils.voidptr_t)
    e.call("llvm.prefetch.p0", ir.VoidType(), pointer, I32(0), I32(2), I32(1))
