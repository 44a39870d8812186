"""Running independent jobs on the user's Dask cluster. Nothing here starts one."""

import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from itertools import cycle
from operator import itemgetter
from typing import Any, Self

from neurolet.extras import require

PATIENCE = 1  # seconds between two looks at whether a worker is still there


def current_client() -> Any:
    """The Dask client that the user opened, or None. A job on a worker stays on that worker."""
    if "distributed" in sys.modules and not _this_worker():
        with suppress(ValueError):
            return sys.modules["distributed"].default_client()
    return None


def _this_worker() -> Any:
    with suppress(KeyError, ValueError):
        return sys.modules["distributed"].get_worker()


def count_slots(n_threads: int) -> int:
    """How many jobs `mapping` runs at once."""
    client = current_client()
    return max(1, sum(client.nthreads().values())) if client else n_threads


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Within this block, a client of the scheduler at `address`, if there is one."""
    if address is None:
        yield
        return
    if not address.strip():  # Dask would start a cluster of its own
        raise ValueError("the scheduler's address is empty; it looks like tcp://HOST:8786")
    with require("distributed", "dask").Client(address, timeout=10):
        yield


class Workers:
    """A cluster's workers, each of which gets `shared` once, however many jobs it then does.

    joblib's Dask backend would scatter it, and Dask cannot make scattered data again when a worker
    dies. So it travels as a task.
    """

    def __init__(self, client: Any, shared: Any) -> None:
        self._client = client
        self._kept: list[Any] = []
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            self._shared = client.submit(_Parcel(shared).open, pure=False, **next(self._places()))
        if not client.nthreads():  # only now, since an adaptive cluster grows once it has a task
            print("neurolet: waiting for a worker to join the Dask cluster", file=sys.stderr)
            client.wait_for_workers(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.cancel([*self._kept, self._shared])

    @property
    def key(self) -> str:
        """By which a job can name `shared`."""
        return self._shared.key

    @property
    def threads(self) -> dict[str, int]:
        """How many the worker at each address has."""
        return dict(sorted(self._client.nthreads().items()))

    def map(
        self,
        job: Callable[..., Any],
        arguments: Iterable[tuple],
        report: Callable[[float], None] = lambda share: None,
    ) -> list[Any]:
        """`job(shared, *one)` for each one of the arguments, in order."""
        from distributed import as_completed

        futures = self._submit(job, arguments)
        try:
            for done, _ in enumerate(as_completed(futures, with_results=True), 1):
                report(done / len(futures))
            return self._client.gather(futures)
        finally:
            self._client.cancel(futures)

    def keep(self, job: Callable[..., tuple], arguments: Iterable[tuple]) -> tuple[list, list[str]]:
        """Like `map`, for jobs that give pairs: the firsts, and keys to `fetch` the seconds by."""
        futures = self._submit(job, arguments)
        self._kept += futures
        firsts = self._client.gather(self._client.map(itemgetter(0), futures))
        return firsts, [future.key for future in futures]

    def _submit(self, job: Callable[..., Any], arguments: Iterable[tuple]) -> list[Any]:
        return [
            self._client.submit(job, self._shared, *one, pure=False, **place)
            for one, place in zip(arguments, self._places(), strict=False)
        ]

    def _places(self) -> Iterator[dict]:
        """Left to itself, Dask would queue all the jobs on the one worker that has the data."""
        slots = sorted((slot, worker) for worker, n in self.threads.items() for slot in range(n))
        return cycle([{"workers": [w], "allow_other_workers": True} for _, w in slots] or [{}])


def fetch(keys: list[str]) -> Iterator[Any]:
    """Within a job: what `Workers.keep` left on the workers, one piece at a time."""
    from distributed import Future, get_client, secede

    secede()  # gives up this job's slot, in which a lost piece may have to be made again
    here = [_this_worker().address]
    for key in keys:
        yield get_client().submit(itemgetter(1), Future(key), workers=here, pure=False).result()


class Assistant:
    """Within a job: the function `make(shared, *arguments)`, kept on another worker.

    It is a Dask actor, which answers in a fifth of the time that a task takes. Dask cannot replace
    one, so the job must be able to do without it.
    """

    def __init__(self, worker: str, key: str, make: Callable, *arguments: object) -> None:
        from distributed import Future, get_client

        self._future = get_client().submit(
            _Actor, make, Future(key), *arguments, actor=True, workers=[worker], pure=False
        )
        self._actor: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._future.cancel()

    def ask(self, *arguments: object) -> Callable[[], Any]:
        """Start a call. The result waits for its answer: None, if the worker is late or lost."""
        call = None
        if self._future.status == "finished":
            with suppress(OSError, RuntimeError):
                self._actor = self._actor or self._future.result(PATIENCE)
                call = self._actor.call(_Parcel(arguments))

        def answer() -> Any:
            while call and self._future.status == "finished":
                try:
                    return call.result(PATIENCE).value
                except TimeoutError:
                    continue
                except OSError:
                    self._future.cancel()
            return None

        return answer


class _Actor:
    def __init__(self, make: Callable, *arguments: object) -> None:
        self._function = make(*arguments)

    def call(self, arguments: "_Parcel") -> "_Parcel":
        return _Parcel(self._function(*arguments.value))


@contextmanager
def mapping(job: Callable[..., Any], shared: Any, n_threads: int) -> Iterator[Callable[..., list]]:
    """A function like `Workers.map` for this job: on the cluster, or else on threads here."""
    from joblib import Parallel, delayed

    if client := current_client():
        with Workers(client, shared) as workers:
            yield partial(workers.map, job)
    else:
        with Parallel(n_threads, prefer="threads") as parallel:
            yield lambda arguments: parallel(delayed(job)(shared, *one) for one in arguments)


def stop_if_cancelled(*_: object) -> None:
    """For a long job to call now and then, since Dask cannot interrupt one that has started."""
    worker = _this_worker()
    if worker and worker.state.tasks[worker.get_current_task()].state == "cancelled":
        raise CancelledError


def is_dask_frame(X: Any) -> bool:
    frames = sys.modules.get("dask.dataframe")
    return frames is not None and isinstance(X, frames.DataFrame)


def over_partitions(frame: Any, model: Any, method: str) -> Any:
    """A lazy Dask Series or DataFrame of a model's answers, with the frame's own index."""
    from dask import delayed

    return frame.map_partitions(
        _answer, delayed(_Parcel(model).open)(), method, meta=_answer(frame._meta, model, method)
    )


def _answer(part: Any, model: Any, method: str) -> Any:
    import numpy as np
    import pandas as pd

    head = model.head
    logits = model.logits(part) if len(part) else np.empty((0, head.n_outputs))
    if method == "predict_proba":
        return pd.DataFrame(head.values(logits), part.index, head.labels)
    answers = head.decode(logits)
    if answers.ndim == 2:
        return pd.DataFrame(answers, part.index)
    return pd.Series(answers, part.index, str if answers.dtype.kind in "OU" else None, "prediction")


class _Parcel:
    """Keeps Dask from searching a value for tasks of its own."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def open(self) -> Any:
        return self.value
