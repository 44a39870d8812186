"""How neurolet's functions are compiled, and the disk cache that makes it happen once."""

import gzip
import hashlib
import inspect
import pickle
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding, ir
from numba import types
from numba.core import config, serialize
from numba.core.base import BaseContext
from numba.core.caching import NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult, Flags, compile_extra
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.typing import Signature
from numba.core.typing.templates import AbstractTemplate, infer, infer_global
from numba.extending import lower_builtin
from numba.misc.appdirs import user_cache_dir

from neurolet.files import replacing

Function = Callable[..., Any]
KERNELS = Path(__file__).parent


def compiled(function: Function | None = None, *, allocates: bool = True) -> Any:
    """Compile a function that Python calls. It releases the GIL and is cached on disk.

    `allocates=False` is for the engine, which has its own vectors and its memory handed to it. It
    turns off reference counting, which costs more than a small layer does, and auto-vectorising.
    """
    if function is None:
        return partial(compiled, allocates=allocates)
    options = {} if allocates else {"_nrt": False, "pipeline_class": _EngineCompiler}
    jit = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
    dispatcher = jit(function)
    dispatcher._cache = _DiskCache(function)
    dispatcher.compile = _releasing_locks()(dispatcher.compile)
    return dispatcher


@contextmanager
def _releasing_locks() -> Iterator[None]:
    """Ctrl-C can land inside the code that releases these locks, and leave them held for good."""
    locks = binding.ffi.lib._lock._lock, global_compiler_lock._lock
    free = [lock for lock in locks if not lock._is_owned()]
    try:
        yield
    finally:
        for lock in free:
            while lock._is_owned():
                lock.release()


def routine(function: Function, inline: bool = False) -> Any:
    """Let compiled code call a function that allocates nothing.

    Numba would optimise and assemble it once for itself and again inside each caller above it,
    which makes the first run several times slower. This leaves all that to the outermost one.
    """

    @cache
    def translate(*arguments: types.Type) -> CompileResult:
        flags = Flags()
        context = cpu_target.target_context
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.nrt = False
        flags.error_model = "numpy"
        flags.forceinline = inline
        library = _Unoptimised(context.codegen(), function.__name__)
        return compile_extra(
            cpu_target.typing_context, context, function, arguments, None, flags, {}, library
        )

    def lower(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: tuple
    ) -> ir.Value:
        result = translate(*signature.args)
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, values)

    declare(function, lambda arguments: translate(*map(types.unliteral, arguments)).signature)
    lower_builtin(function, types.VarArg(types.Any))(lower)
    return function


def inlined(function: Function) -> Any:
    """A `routine` that is copied into its callers, because a call would cost too much."""
    return routine(function, inline=True)


def declare(function: Function, signature_for: Callable[[tuple], Signature | None]) -> None:
    """Tell Numba's type inference what `function` returns for given types of argument."""
    members = {"key": function, "generic": lambda _, arguments, keywords: signature_for(arguments)}
    infer_global(function, types.Function(infer(type("Template", (AbstractTemplate,), members))))


class _Unoptimised(JITCodeLibrary):
    def _optimize_functions(self, module: binding.ModuleRef) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _OptimisedOnce(JITCodeLibrary):
    _optimize_functions = _Unoptimised._optimize_functions

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == binding.Linkage.linkonce_odr:
                function.linkage = "internal"  # lets LLVM drop the arguments that are not used
        options = binding.create_pipeline_tuning_options(speed_level=3)
        options.loop_unrolling = False
        options.loop_vectorization = options.slp_vectorization = options.loop_interleaving = False
        builder = binding.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


class _EngineCompiler(Compiler):
    def compile_extra(self, function: Function) -> CompileResult:
        self.state.library = _OptimisedOnce(self.state.targetctx.codegen(), function.__name__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _DiskCache(NullCache):
    """One file for each function, signature, processor and version of the sources.

    Numba's own cache notices edits only in the defining file, and two processes that compile at
    once can corrupt its index. Here the file's name says everything, so neither can happen.
    Damaged machine code would crash the interpreter; gzip's checksum finds it first.
    """

    def __init__(self, function: Function) -> None:
        self._function = function
        # Read now: by the first compile, an upgrade may have replaced the files.
        self._sources = _digest(KERNELS), _digest(Path(inspect.getfile(function)).parent)

    def load_overload(self, signature: Signature, context: BaseContext) -> CompileResult | None:
        # Numba would `refresh` here, importing SciPy and much else that only compiling needs.
        rtsys.initialize(context)
        for path in self._paths(signature, context):
            with suppress(OSError, EOFError, zlib.error, pickle.UnpicklingError):
                code = gzip.decompress(path.read_bytes())
                return CompileResult._rebuild(context, *pickle.loads(code))
        _announce_compiling()
        return None

    def save_overload(self, signature: Signature, result: CompileResult) -> None:
        if result.library.has_dynamic_globals:  # it holds addresses of this process
            return
        for path in self._paths(signature, result.target_context):
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                with replacing(path) as draft:
                    draft.write_bytes(gzip.compress(serialize.dumps(result._reduce()), 1))
                return

    def _paths(self, signature: Signature, context: BaseContext) -> list[Path]:
        """Where the compiled code may be kept, in order of preference."""
        function = self._function
        identity = (
            function.__module__,
            str(getattr(signature, "args", signature)),
            self._sources,
            context.codegen().magic_tuple(),
            config.BOUNDSCHECK,
            numba.__version__,
            sys.version,
        )
        name = f"{function.__name__}-{hashlib.sha256(repr(identity).encode()).hexdigest()[:32]}.nbc"
        if config.CACHE_DIR:
            return [Path(config.CACHE_DIR, name)]
        return [KERNELS / "__pycache__" / name, Path(user_cache_dir("neurolet"), name)]


@cache
def _digest(folder: Path) -> str:
    sources = b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()


@cache
def _announce_compiling() -> None:
    print("neurolet: compiling for this processor; later runs skip this", file=sys.stderr)
