"""Time prediction beside ONNX Runtime and scikit-learn, and the start-up of a process.

python benchmarks/prediction.py [--only array dict start-up]
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import timeit
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from common import best_seconds, in_own_process, print_table

N_INPUTS, HIDDEN, N_ROWS = 32, (100,), 1_000_000
Predict = Callable[[np.ndarray], object]
SMALL_FIT = """
import numpy as np
from {} as Regressor
X = np.random.default_rng(0).normal(size=(1000, 10))
Regressor(random_state=0).fit(X, np.sin(X[:, 0]) + X[:, 1] * X[:, 2])
"""


def neurolet(X: np.ndarray, y: np.ndarray) -> Predict:
    import neurolet as nl

    model = nl.NetRegressor(hidden_layer_sizes=HIDDEN, n_networks=1, activation="relu")
    return model.fit(X, y).predict


def sklearn_mlp(X: np.ndarray, y: np.ndarray) -> Predict:
    from sklearn.neural_network import MLPRegressor

    with warnings.catch_warnings(action="ignore"):  # It need not converge to be timed.
        return MLPRegressor(hidden_layer_sizes=HIDDEN, max_iter=20).fit(X, y).predict


def onnx_runtime(X: np.ndarray, y: np.ndarray) -> Predict:
    from onnxruntime import InferenceSession
    from skl2onnx import to_onnx

    session = InferenceSession(to_onnx(sklearn_mlp(X, y).__self__, X[:1]).SerializeToString())
    outputs = [session.get_outputs()[0].name]
    return lambda X: session.run(outputs, {"X": X})


def onnx_runtime_in_blocks(X: np.ndarray, y: np.ndarray, block: int = 4096) -> Predict:
    """What a careful user would write, so that the hidden layer stays in the cache."""
    run = onnx_runtime(X, y)
    return lambda X: np.concatenate([run(X[i : i + block])[0] for i in range(0, len(X), block)])


PREDICTORS = {
    "neurolet": neurolet,
    "ONNX Runtime": onnx_runtime,
    "ONNX Runtime, 4,096 rows a call": onnx_runtime_in_blocks,
    "scikit-learn": sklearn_mlp,
}


def peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def time_arrays(name: str) -> tuple[float, float, float]:
    """Return microseconds for one row, then milliseconds and added peak memory for a million."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1000, N_INPUTS), dtype=np.float32)
    predict = PREDICTORS[name](X, np.sin(X[:, 0]) + X[:, 1])
    one_row = best_seconds(partial(predict, X[:1]))
    X = rng.standard_normal((N_ROWS, N_INPUTS), dtype=np.float32)
    before = peak_megabytes()
    all_rows = best_seconds(partial(predict, X))
    return 1e6 * one_row, 1e3 * all_rows, peak_megabytes() - before


def report_arrays() -> None:
    results = {name: in_own_process(time_arrays, name) for name in PREDICTORS}
    our_row, our_million, _ = results["neurolet"]
    header = ["32-100-1, float32", "One row, µs", "Over ours", "A million, ms", "Over ours"]
    rows = [
        [name, row, row / our_row, million, million / our_million, round(memory)]
        for name, (row, million, memory) in results.items()
    ]
    print_table([*header, "Added peak memory, MB"], rows)


def report_dict_row() -> None:
    import polars as pl

    import neurolet as nl

    rng = np.random.default_rng(0)
    numbers = {f"number_{i}": rng.normal(size=2000) for i in range(10)}
    text = {f"text_{i}": rng.choice(list("abcdefgh"), 2000) for i in range(5)}
    X, y = pl.DataFrame(numbers | text), (numbers["number_0"] > 0) ^ (text["text_0"] == "a")
    model = nl.NetClassifier(random_state=0).fit(X, y)
    seconds = best_seconds(partial(model.predict, X.row(0, named=True)))
    print(f"A dict of 10 numbers and 5 texts, default ensemble: {1e6 * seconds:.1f} µs")


def process_seconds(imported: str, cache: str, repeats: int) -> float:
    command = [sys.executable, "-W", "ignore", "-c", SMALL_FIT.format(imported)]
    run = partial(subprocess.run, command, env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)
    return min(timeit.repeat(run, number=1, repeat=repeats))


def report_start_up() -> None:
    ours, theirs = "neurolet import NetRegressor", "sklearn.neural_network import MLPRegressor"
    with tempfile.TemporaryDirectory() as cache:
        rows = [
            ["neurolet, first ever (compiles)", process_seconds(ours, cache, 1)],
            ["neurolet, later", process_seconds(ours, cache, 3)],
            ["scikit-learn", process_seconds(theirs, cache, 3)],
        ]
    print_table(["A process that fits 1,000 rows", "Start to exit, s"], rows)


def main() -> None:
    reports = {"array": report_arrays, "dict": report_dict_row, "start-up": report_start_up}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=reports, default=list(reports))
    for name in parser.parse_args().only:
        reports[name]()


if __name__ == "__main__":
    main()
