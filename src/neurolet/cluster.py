"""Running independent jobs on the user's Dask cluster. Nothing here starts one."""

import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import cycle
from typing import Any

from neurolet.extras import require


def current_client() -> Any:
    """The Dask client that the user opened, or None. A job on a worker stays on that worker."""
    distributed = sys.modules.get("distributed")
    if distributed is None:
        return None
    try:
        distributed.get_worker()
    except ValueError:
        try:
            return distributed.default_client()
        except ValueError:
            pass
    return None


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


def joblib_backend() -> AbstractContextManager[Any]:
    """Within this block, `joblib.Parallel` uses the cluster if there is a client."""
    from joblib import parallel_config

    return nullcontext() if current_client() is None else parallel_config(backend="dask")


def threads_of(client: Any) -> dict[str, int]:
    """How many threads the worker at each address has, once there is a worker."""
    if not client.nthreads():
        print("neurolet: waiting for a worker to join the Dask cluster", file=sys.stderr)
        client.wait_for_workers(1)
    return dict(sorted(client.nthreads().items()))


def run_on_workers(
    client: Any,
    job: Callable[[Any, Any], Any],
    shared: Any,
    items: Sequence[Any],
    report: Callable[[float], None],
) -> list[Any]:
    """`job(shared, item)` for each item. `shared` goes to each worker once.

    It travels as a task and not by `scatter`, so that Dask can make it again if a worker dies.
    """
    from distributed import as_completed

    threads = threads_of(client)
    places = [w for turn in range(max(threads.values())) for w, n in threads.items() if turn < n]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        data = client.submit(_Parcel(shared).open, pure=False)
    futures = [  # left to itself, Dask would queue them all where the data is
        client.submit(job, data, item, workers=[place], allow_other_workers=True, pure=False)
        for item, place in zip(items, cycle(places))
    ]
    try:
        for done, _ in enumerate(as_completed(futures, with_results=True), 1):
            report(done / len(futures))
        return client.gather(futures)
    finally:
        client.cancel([data, *futures])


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

    target = model.target_
    raw = model._raw(part) if len(part) else np.empty((0, target.n_outputs))
    if method == "predict_proba":
        return pd.DataFrame(target.probabilities(raw), part.index, model.classes_)
    answers = target.decode(raw)
    if answers.ndim == 2:
        return pd.DataFrame(answers, part.index)
    return pd.Series(answers, part.index, str if answers.dtype.kind in "OU" else None, "prediction")


class _Parcel:
    """Keeps Dask from searching a value for tasks of its own."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def open(self) -> Any:
        return self.value
