"""A SIMD vector type for Numba, as wide as the host's registers.

This module, `tiles` and `threads` hold all of neurolet's LLVM. Vectors take `+ - * /`, `abs` and
comparisons (which give 1.0 or 0.0 a lane), and a plain number beside a vector takes its precision.
"""

import operator
import platform
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.base import BaseContext
from numba.core.codegen import get_host_cpu_features
from numba.core.imputils import impl_ret_borrowed
from numba.core.typing import Signature
from numba.extending import intrinsic, lower_builtin, models, register_model

from neurolet.kernels.compiler import Function, declare

I32 = ir.IntType(32)
I64 = ir.IntType(64)
ArrayProxy = Any  # an array's fields in LLVM; Numba makes a class for each type of array


def _registers() -> tuple[int, int]:
    """The bytes in a vector register, and how many registers there are."""
    features = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
    enabled = features.split(",")
    if "+avx512f" in enabled:
        return 64, 32
    if "+avx" in enabled:
        return 32, 16
    return 16, 32 if platform.machine().lower() in ("aarch64", "arm64") else 16


VECTOR_BYTES, N_REGISTERS = _registers()
_FORMATS = {32: (23, 127), 64: (52, 1023)}  # bits of mantissa, and the exponent's bias


class Vector(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        self.bits = dtype.bitwidth
        self.lanes = 8 * VECTOR_BYTES // self.bits
        super().__init__(f"Vector({dtype})")

    @property
    def llvm(self) -> ir.VectorType:
        return ir.VectorType(ir.FloatType() if self.bits == 32 else ir.DoubleType(), self.lanes)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: object, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


def call(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Emit a call of an LLVM intrinsic or a C function."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


class Emitter:
    """Writes vector instructions of one precision at the end of a function being compiled."""

    def __init__(self, context: BaseContext, builder: ir.IRBuilder, vector: Vector) -> None:
        self.context = context
        self.ir = builder
        self.vector = vector
        self.suffix = f"v{vector.lanes}f{vector.bits}"

    def constant(self, value: float) -> ir.Constant:
        return ir.Constant(self.vector.llvm, [float(value)] * self.vector.lanes)

    def integers(self, values: int | Iterable[int], kind: ir.IntType = I32) -> ir.Constant:
        lanes = self.vector.lanes
        values = [values] * lanes if isinstance(values, int) else list(values)
        return ir.Constant(ir.VectorType(kind, lanes), values)

    def splat(self, scalar: ir.Value) -> ir.Value:
        empty = ir.Constant(ir.VectorType(scalar.type, self.vector.lanes), ir.Undefined)
        first = self.ir.insert_element(empty, scalar, I32(0))
        return self.ir.shuffle_vector(first, empty, self.integers(0))

    def call(self, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
        return call(self.ir, name, result, *arguments)

    def math(self, name: str, *arguments: ir.Value) -> ir.Value:
        return self.call(f"llvm.{name}.{self.suffix}", self.vector.llvm, *arguments)

    def address(self, array: ArrayProxy, index: ir.Value, count: ir.Value) -> ir.Value:
        """Point at `array[index]`; under NUMBA_BOUNDSCHECK, check `count` numbers from there."""
        if self.context.enable_boundscheck:
            for end in (index, self.ir.add(index, self.ir.sub(count, I64(1)))):
                cgutils.do_boundscheck(self.context, self.ir, end, array.nitems)
        return self.ir.gep(array.data, [index], inbounds=True)

    def load(self, array: ArrayProxy, index: ir.Value) -> ir.Value:
        return self.ir.load(self._pointer(array, index, I64(self.vector.lanes)), align=1)

    def store(self, array: ArrayProxy, index: ir.Value, value: ir.Value) -> None:
        self.ir.store(value, self._pointer(array, index, I64(self.vector.lanes)), align=1)

    def load_first(self, array: ArrayProxy, index: ir.Value, count: ir.Value) -> ir.Value:
        result = cgutils.alloca_once(self.ir, self.vector.llvm)
        with self.ir.if_else(self._is_whole(count)) as (whole, part):
            with whole:
                self.ir.store(self.load(array, index), result)
            with part:
                where = (self._pointer(array, index, count), I32(1), self._first_lanes(count))
                name = f"llvm.masked.load.{self.suffix}.p0"
                self.ir.store(self.call(name, self.vector.llvm, *where, self.constant(0)), result)
        return self.ir.load(result)

    def store_first(
        self, array: ArrayProxy, index: ir.Value, value: ir.Value, count: ir.Value
    ) -> None:
        with self.ir.if_else(self._is_whole(count)) as (whole, part):
            with whole:
                self.store(array, index, value)
            with part:
                where = (self._pointer(array, index, count), I32(1), self._first_lanes(count))
                self.call(f"llvm.masked.store.{self.suffix}.p0", ir.VoidType(), value, *where)

    def _pointer(self, array: ArrayProxy, index: ir.Value, count: ir.Value) -> ir.Value:
        return self.ir.bitcast(self.address(array, index, count), self.vector.llvm.as_pointer())

    def _is_whole(self, count: ir.Value) -> ir.Value:
        return self.ir.icmp_signed(">=", count, I64(self.vector.lanes))

    def _first_lanes(self, count: ir.Value) -> ir.Value:
        limit = self.splat(self.ir.trunc(count, I32))
        return self.ir.icmp_signed("<", self.integers(range(self.vector.lanes)), limit)


def instruction(arguments: str, result: str) -> Callable[[Function], Function]:
    """Make `emit(emitter, *arguments)` a function that compiled code can call.

    A letter gives each type: `a` array, `i` integer, `v` vector (a number is spread over the
    lanes), `s` number, `-` nothing. The first array or vector sets the precision.
    """

    def define(emit: Function) -> Function:
        def function(*_: object) -> None:
            raise TypeError(f"{emit.__name__} is for compiled code only")

        function.__name__ = emit.__name__
        function.__doc__ = emit.__doc__
        _register(function, arguments, result, emit, [types.VarArg(types.Any)])
        return function

    return define


def _register(
    function: Function, letters: str, result: str, emit: Function, *overloads: list
) -> None:
    def precision(given: Sequence[types.Type]) -> Vector | None:
        for letter, kind in zip(letters, given, strict=True):
            if isinstance(kind, types.Array if letter == "a" else Vector):
                return Vector(kind.dtype)
        return None

    def signature_for(given: Sequence[types.Type]) -> Signature | None:
        if len(given) == len(letters) and (vector := precision(given)):
            results = {"v": vector, "s": vector.dtype, "i": types.intp, "-": types.none}
            return results[result](*given)
        return None

    def lower(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: tuple
    ) -> ir.Value:
        vector = precision(signature.args)
        assert vector is not None
        emitter = Emitter(context, builder, vector)

        def convert(letter: str, kind: types.Type, value: ir.Value) -> ir.Value:
            if letter == "a":
                return context.make_array(kind)(context, builder, value)
            if letter == "i":
                return context.cast(builder, value, kind, types.intp)
            if isinstance(kind, Vector):
                return value
            return emitter.splat(context.cast(builder, value, kind, vector.dtype))

        answer = emit(emitter, *map(convert, letters, signature.args, values))
        return context.get_dummy_value() if result == "-" else answer

    declare(function, signature_for)
    for overload in overloads:
        lower_builtin(function, *overload)(lower)


def _register_operators() -> None:
    def arithmetic(name: str) -> Function:
        return lambda e, a, b: getattr(e.ir, name)(a, b, flags=["contract"])

    def comparison(sign: str) -> Function:
        return lambda e, a, b: e.ir.uitofp(e.ir.fcmp_ordered(sign, a, b), e.vector.llvm)

    binary = {"truediv": arithmetic("fdiv")}
    for name in ("add", "sub", "mul"):
        binary[name] = binary[f"i{name}"] = arithmetic(f"f{name}")
    for name, sign in {"lt": "<", "gt": ">", "ge": ">=", "eq": "=="}.items():
        binary[name] = comparison(sign)
    pairs = [Vector, Vector], [Vector, types.Number], [types.Number, Vector]
    for name, emit in binary.items():
        _register(getattr(operator, name), "vv", "v", emit, *pairs)
    _register(operator.neg, "v", "v", lambda e, x: e.ir.fneg(x), [Vector])
    _register(abs, "v", "v", lambda e, x: e.math("fabs", x), [Vector])


_register_operators()


@intrinsic
def after(_: object, array: types.Array, offset: types.Integer) -> tuple[Signature, Function]:
    """`array[offset:]`, without Python's rules for negative and overlong slices."""

    def lower(context: BaseContext, builder: ir.IRBuilder, _: Signature, values: tuple) -> ir.Value:
        view = context.make_array(array)(context, builder, values[0])
        view.data = builder.gep(view.data, [values[1]], inbounds=True)
        view.nitems = builder.sub(view.nitems, values[1])
        view.shape = cgutils.pack_array(builder, [view.nitems])
        return impl_ret_borrowed(context, builder, array, view._getvalue())

    return array(array, types.intp), lower


@instruction("a", "i")
def lanes(e: Emitter, array: ArrayProxy) -> ir.Value:
    """How many of an array's numbers fit in a vector."""
    return I64(e.vector.lanes)


@instruction("v", "i")
def bits(e: Emitter, x: ir.Value) -> ir.Value:
    """32 or 64."""
    return I64(e.vector.bits)


@instruction("av", "v")
def spread(e: Emitter, array: ArrayProxy, number: ir.Value) -> ir.Value:
    """A number in every lane, in the precision of `array`."""
    return number


@instruction("ai", "v")
def load(e: Emitter, array: ArrayProxy, index: ir.Value) -> ir.Value:
    return e.load(array, index)


@instruction("ai", "v")
def broadcast(e: Emitter, array: ArrayProxy, index: ir.Value) -> ir.Value:
    """`array[index]` in every lane."""
    return e.splat(e.ir.load(e.address(array, index, I64(1))))


@instruction("aiv", "-")
def store(e: Emitter, array: ArrayProxy, index: ir.Value, value: ir.Value) -> None:
    e.store(array, index, value)


@instruction("aii", "v")
def load_first(e: Emitter, array: ArrayProxy, index: ir.Value, count: ir.Value) -> ir.Value:
    """Read at most `count` numbers; the other lanes are zero."""
    return e.load_first(array, index, count)


@instruction("aivi", "-")
def store_first(
    e: Emitter, array: ArrayProxy, index: ir.Value, value: ir.Value, count: ir.Value
) -> None:
    """Write at most `count` numbers."""
    e.store_first(array, index, value, count)


@instruction("vvv", "v")
def where(e: Emitter, condition: ir.Value, yes: ir.Value, no: ir.Value) -> ir.Value:
    return e.ir.select(e.ir.fcmp_ordered("!=", condition, e.constant(0)), yes, no)


@instruction("v", "s")
def total(e: Emitter, x: ir.Value) -> ir.Value:
    """The sum of the lanes."""
    count = half = e.vector.lanes
    while half := half // 2:
        x = e.ir.fadd(x, e.ir.shuffle_vector(x, x, e.integers(i ^ half for i in range(count))))
    return e.ir.extract_element(x, I32(0))


@instruction("vvv", "v")
def over_root(e: Emitter, x: ir.Value, square: ir.Value, epsilon: ir.Value) -> ir.Value:
    """x / (√square + epsilon). In AVX-512 float32 it is good to four digits, and much quicker."""
    if e.vector.lanes < 16:
        return e.ir.fdiv(x, e.ir.fadd(e.math("sqrt", square), epsilon))

    def estimate(name: str, value: ir.Value) -> ir.Value:
        name = f"llvm.x86.avx512.{name}14.ps.512"
        return e.call(name, e.vector.llvm, value, e.constant(0), ir.IntType(16)(-1))

    inverse_root = estimate("rsqrt", e.ir.fadd(square, e.constant(1e-36)))
    return e.ir.fmul(x, estimate("rcp", e.math("fmuladd", square, inverse_root, epsilon)))


def polynomial(coefficients: list[float], n_in_float32: int) -> Function:
    """Make a function of a vector from coefficients, lowest power first, by Horner's rule."""

    def horner(e: Emitter, x: ir.Value) -> ir.Value:
        *rest, value = map(
            e.constant, coefficients[: n_in_float32 if e.vector.bits == 32 else None]
        )
        for coefficient in reversed(rest):
            value = e.math("fmuladd", value, x, coefficient)
        return value

    return instruction("v", "v")(horner)


@instruction("v", "v")
def rint(e: Emitter, x: ir.Value) -> ir.Value:
    return e.math("rint", x)


@instruction("v", "v")
def power_of_two(e: Emitter, n: ir.Value) -> ir.Value:
    """2ⁿ for whole numbers n, built by writing n into the exponent's bits."""
    integer = ir.IntType(e.vector.bits)
    mantissa, bias = _FORMATS[e.vector.bits]
    shift = e.integers(mantissa, integer)
    in_low_bits = e.ir.bitcast(e.ir.fadd(n, e.constant(2**mantissa + bias)), shift.type)
    return e.ir.bitcast(e.ir.shl(in_low_bits, shift), e.vector.llvm)


@instruction("v", "v")
def exponent(e: Emitter, x: ir.Value) -> ir.Value:
    """⌊log₂ x⌋ for positive x."""
    integer = ir.IntType(e.vector.bits)
    mantissa, bias = _FORMATS[e.vector.bits]
    shift = e.integers(mantissa, integer)
    biased = e.ir.lshr(e.ir.bitcast(x, shift.type), shift)
    return e.ir.fsub(e.ir.sitofp(biased, e.vector.llvm), e.constant(bias))


@instruction("ai", "v")
def uniform(e: Emitter, array: ArrayProxy, counter: ir.Value) -> ir.Value:
    """Random numbers in [0, 1): lane i is a hash of `counter + i`, so there is no state."""
    x = e.ir.add(e.splat(e.ir.trunc(counter, I32)), e.integers(range(e.vector.lanes)))
    for odd in (0x21F0AAAD, 0x735A2D97):
        x = e.ir.mul(e.ir.xor(x, e.ir.lshr(x, e.integers(15))), e.integers(odd))
    top = e.ir.sitofp(e.ir.lshr(x, e.integers(8)), e.vector.llvm)
    return e.ir.fmul(top, e.constant(2.0**-24))
