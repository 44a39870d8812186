"""Keeping BLAS to one thread, because its rounding depends on how many it uses."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

from threadpoolctl import ThreadpoolController

_lock = Lock()
_limits = ExitStack()
_n_users = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the whole process's: the first thread in sets it, the last out lifts it."""
    global _n_users
    with _lock:
        if _n_users == 0:
            _limits.enter_context(_libraries().limit(limits=1))
        _n_users += 1
    try:
        yield
    finally:
        with _lock:
            _n_users -= 1
            if _n_users == 0:
                _limits.close()


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which must be loaded to be found

    return ThreadpoolController().select(user_api="blas")
