"""How neurolet's functions are compiled, and the disk cache that makes it happen once."""

import hashlib
import inspect
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from numba.core import config, serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.misc.appdirs import user_cache_dir

from neurolet.files import replacing

Function = Callable[..., Any]
KERNELS = Path(__file__).parent


def compiled(function: Function | None = None, *, allocates: bool = True) -> Any:
    """Compile a function that Python calls. It releases the GIL and is cached on disk.

    `allocates=False` turns off reference counting, which costs more than a small layer does.
    """
    if function is None:
        return partial(compiled, allocates=allocates)
    dispatcher: Any = _jit(function, nogil=True, _nrt=allocates)
    dispatcher._cache = _DiskCache(function)
    return dispatcher


def routine(function: Function) -> Any:
    """Compile a function that only compiled code calls, and that allocates nothing."""
    return _jit(function, _nrt=False, no_cpython_wrapper=True)


def inlined(function: Function) -> Any:
    """A `routine` so small that a call would cost more than its body."""
    return _jit(function, _nrt=False, no_cpython_wrapper=True, forceinline=True)


def _jit(function: Function, **options: bool) -> Any:
    return numba.njit(error_model="numpy", no_cfunc_wrapper=True, **options)(function)


class _DiskCache(NullCache):
    """One file for each function, signature, processor and version of the sources.

    Numba's own cache notices edits only in the defining file, and two processes that compile at
    once can corrupt its index. Here the file's name says everything, so neither can happen.
    """

    def __init__(self, function: Function) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        context.refresh()
        for path in self._paths(signature, context):
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                return CompileResult._rebuild(context, *pickle.loads(path.read_bytes()))
        _announce_compiling()
        return None

    def save_overload(self, signature: Any, result: CompileResult) -> None:
        if result.library.has_dynamic_globals:  # it holds addresses of this process
            return
        for path in self._paths(signature, result.target_context):
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                with replacing(path) as draft:
                    draft.write_bytes(serialize.dumps(result._reduce()))
                return

    def _paths(self, signature: Any, context: Any) -> list[Path]:
        """Where the compiled code may be kept, in order of preference."""
        function = self._function
        identity = (
            function.__module__,
            str(getattr(signature, "args", signature)),
            _digest(KERNELS),
            _digest(Path(inspect.getfile(function)).parent),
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
