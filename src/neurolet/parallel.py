"""How many threads to use, and running a function on several of them."""

import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from multiprocessing import parent_process
from numbers import Integral
from typing import Self, TypeVar

Result = TypeVar("Result")
DASK_MARK = "MALLOC_TRIM_THRESHOLD_"  # Dask sets this variable along with OMP_NUM_THREADS
CELLS_FOR_A_THREAD = 2**19
_row_threads = ContextVar("row_threads", default=1)


def count_threads(n_jobs: int | None) -> int:
    """Threads for `n_jobs`: None or -1 is every core allowed, -2 all but one, and so on."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}")
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    return max(1, _allowed_cores() + 1 + (n_jobs or -1))


def _allowed_cores() -> int:
    # joblib and Dask tell their worker processes their share through OMP_NUM_THREADS
    share = os.environ.get("OMP_NUM_THREADS", "")
    if share == "1" and DASK_MARK in os.environ and "distributed" in sys.modules:
        share = _share_before_dask()
    return min(_cores(os.getpid()), int(share)) if share.isdecimal() else _cores(os.getpid())


@cache
def _share_before_dask() -> str:
    """A LocalCluster sets its workers' variables in its own process too, and never unsets them."""
    from psutil import Process  # which Dask's distributed needs

    if sys.platform == "win32" and parent_process() is None:
        return ""  # Windows keeps no record of the variables that a process began with
    return Process().environ().get("OMP_NUM_THREADS", "")


@cache
def _cores(process: int) -> int:
    """Cores within this process's affinity and its container's quota."""
    from joblib import cpu_count

    return cpu_count()


class Threaded:
    """Something with a `team` of threads, which live only as long as its `with` block."""

    team: "Team"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.team.__exit__()


class Team:
    """This thread and some helpers, which live only as long as the `with` block."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._pool = ThreadPoolExecutor(size - 1, "neurolet") if size > 1 else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown()

    def run(self, work: Callable[[int], Result], abort: Callable[[], None]) -> Result:
        """Call `work(thread)` on every thread, and return this one's result.

        If any fails or Ctrl-C is pressed, `abort` must make the others return soon.
        """
        if self._pool is None:
            return work(0)

        def guarded(thread: int) -> None:
            try:
                work(thread)
            except BaseException:
                abort()
                raise

        helpers: list[Future[None]] = []
        try:
            helpers.extend(self._pool.submit(guarded, thread) for thread in range(1, self.size))
            result = work(0)
            for helper in helpers:
                helper.result()
        except BaseException:
            abort()
            raise
        return result


@contextmanager
def row_threads(n_jobs: int | None) -> Iterator[None]:
    """Within this block, `over_rows` may use so many threads."""
    token = _row_threads.set(count_threads(n_jobs))
    try:
        yield
    finally:
        _row_threads.reset(token)


def over_rows(work: Callable[[slice], object], n_rows: int, width: int, cells: int = 2**16) -> None:
    """Call `work` on runs of rows of about so many `cells`, which stay in the cache."""
    step = cells // max(width, 1) + 1
    if n_rows <= step:
        work(slice(0, n_rows))
        return
    starts = list(range(0, n_rows, step))
    n_threads = min(_row_threads.get(), n_rows * width // CELLS_FOR_A_THREAD + 1)

    def share(thread: int) -> None:
        for i in range(len(starts) * thread // n_threads, len(starts) * (thread + 1) // n_threads):
            for start in starts[i : i + 1]:  # none, once aborted
                work(slice(start, start + step))

    with Team(n_threads) as team:
        team.run(share, abort=starts.clear)
