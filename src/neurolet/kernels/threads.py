"""What a compiled thread needs from the processor: a barrier, and control of denormal numbers."""

import platform
import sys

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic

from neurolet.kernels.compiler import Function, inlined, routine
from neurolet.kernels.vectors import I32, I64, call

X86 = platform.machine().lower() in ("x86_64", "amd64")
SPINS_BEFORE_YIELDING = 200
FLUSH_DENORMALS = 0x8040  # the flush-to-zero and denormals-are-zero bits of x86's MXCSR


@intrinsic
def _arrive(_: object, counter: types.Array) -> tuple[Signature, Function]:
    def lower(context: BaseContext, builder: ir.IRBuilder, _: Signature, values: tuple) -> ir.Value:
        pointer = context.make_array(counter)(context, builder, values[0]).data
        return builder.atomic_rmw("add", pointer, I64(1), "acq_rel")

    return types.int64(counter), lower


@intrinsic
def _arrivals(_: object, counter: types.Array) -> tuple[Signature, Function]:
    def lower(context: BaseContext, builder: ir.IRBuilder, _: Signature, values: tuple) -> ir.Value:
        if X86:
            call(builder, "llvm.x86.sse2.pause", ir.VoidType())
        pointer = context.make_array(counter)(context, builder, values[0]).data
        return builder.load_atomic(pointer, "acquire", 8)

    return types.int64(counter), lower


@intrinsic
def _yield_core(_: object) -> tuple[Signature, Function]:
    def lower(context: BaseContext, builder: ir.IRBuilder, _: Signature, values: tuple) -> ir.Value:
        call(builder, "SwitchToThread" if sys.platform == "win32" else "sched_yield", I32)
        return context.get_dummy_value()

    return types.none(), lower


@inlined
def wait_for_all(counter: np.ndarray, n_threads: int) -> None:
    """Return once every thread has got here. `counter[1] = 1` releases them all for good."""
    if n_threads == 1:
        return
    everyone = (_arrive(counter) // n_threads + 1) * n_threads
    spins = 0
    while _arrivals(counter) < everyone and not counter[1]:
        spins += 1
        if spins > SPINS_BEFORE_YIELDING:
            _yield_core()


@intrinsic
def _float_mode(_: object) -> tuple[Signature, Function]:
    def lower(context: BaseContext, builder: ir.IRBuilder, _: Signature, values: tuple) -> ir.Value:
        slot = cgutils.alloca_once_value(builder, I32(0))
        if X86:
            call(builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), slot)
        return builder.load(slot)

    return types.int32(), lower


@intrinsic
def set_float_mode(_: object, mode: types.Integer) -> tuple[Signature, Function]:
    def lower(context: BaseContext, builder: ir.IRBuilder, _: Signature, values: tuple) -> ir.Value:
        if X86:
            slot = cgutils.alloca_once_value(builder, values[0])
            call(builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), slot)
        return context.get_dummy_value()

    return types.none(types.int32), lower


@routine
def flush_denormals() -> int:
    """Treat denormals as zero on this thread, and return the mode to restore afterwards.

    x86 can take a hundred cycles over a denormal, and decaying moments make many.
    """
    mode = _float_mode()
    set_float_mode(mode | FLUSH_DENORMALS)
    return mode
