"""Time one training step (forward, backward, update) beside JAX, PyTorch, scikit-learn and FANN.

    python benchmarks/steps.py [--shapes 32-100-1 ...] [--peers jax ...] [--avx2]

Made for two cores: on a larger machine, run it under `taskset -c 0,1`. Compiling is not timed,
but PyTorch's takes minutes on the first run.
"""

import argparse
import math
import os
import timeit
from functools import partial
from multiprocessing import Manager
from statistics import geometric_mean
from typing import Any

import numpy as np
import trainers
from common import SHORTEST_TIMING, best_seconds, fresh_processes, in_own_process, print_table
from threadpoolctl import threadpool_limits
from trainers import Case

CASES = [
    Case((8, 16, 1), 1),
    Case((16, 64, 64, 1), 32),
    Case((32, 100, 1), 200),
    Case((64, 256, 256, 256, 1), 256),
    Case((784, 512, 256, 1), 256),
    Case((13, 7, 7, 3), 16, "tanh", "softmax"),
    Case((20, 100, 100, 1), 64, "sigmoid"),
    Case((50, 100, 26), 128, "relu", "softmax"),
    Case((100, 300, 300, 10), 128, "tanh", "softmax"),
    Case((30, 300, 7), 32, "sigmoid"),
    Case((8, 16, 1), 1, optimizer="sgd"),
    Case((30, 100, 7), 1, "sigmoid", optimizer="sgd"),
]
WIDE = CASES[3]
OURS = {"2 threads": trainers.neurolet, "1 thread": partial(trainers.neurolet, n_jobs=1)}
PEERS = {
    "jax": trainers.jax_scan,
    "torch": trainers.torch_eager,
    "torch.compile": trainers.torch_compiled,
    "sklearn": trainers.sklearn_mlp,
    "fann": trainers.fann,
}
LOOP_IN_PYTHON = {"torch", "torch.compile", "sklearn"}  # 200 steps of these are enough to time
EPOCH_ROWS = 12_800  # a multiple of every batch size
AVX2_ONLY = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+f16c,+bmi,+bmi2,+sse4.1,+sse4.2,+popcnt",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}


def step_microseconds(name: str, case: Case) -> float:
    if name == "fann" and case.optimizer != "sgd":
        return math.nan
    n_rows = min(EPOCH_ROWS, 200 * case.batch) if name in LOOP_IN_PYTHON else EPOCH_ROWS
    train = (OURS | PEERS)[name](case, *case.data(n_rows))
    train(1)
    epochs = math.ceil(SHORTEST_TIMING / timeit.timeit(lambda: train(1), number=1))
    seconds = min(timeit.repeat(lambda: train(epochs), number=1, repeat=4))
    return 1e6 * seconds * case.batch / (epochs * n_rows)


def step_times(name: str, cases: list[Case]) -> list[float]:
    return [step_microseconds(name, case) for case in cases]


def product_gflops(size: int = 2048) -> float:
    """Return the two-thread rate of a large float32 matrix product: NumPy's or JAX's, if higher."""
    import jax.numpy as jnp

    threadpool_limits(2)
    a, b, product = np.random.default_rng(0).random((3, size, size), dtype=np.float32)
    x, y = jnp.array(a), jnp.array(b)
    products = [lambda: (x @ y).block_until_ready(), lambda: np.matmul(a, b, out=product)]
    return 2e-9 * size**3 / min(best_seconds(one, repeats=10) for one in products)


def wide_fit_seconds(start_line: Any) -> float:
    train = trainers.neurolet(WIDE, *WIDE.data(EPOCH_ROWS))
    train(1)
    start_line.wait(timeout=60)
    return timeit.timeit(lambda: train(20), number=1)


def simultaneous_fits_seconds(count: int) -> float:
    """Return the time of `count` two-thread fits that start together, each in its own process."""
    with Manager() as manager, fresh_processes(count) as processes:
        return max(processes.map(wide_fit_seconds, [manager.Barrier(count)] * count))


def ensemble_speedup() -> float:
    import neurolet as nl

    X, y = CASES[1].data(2_000)
    fits = [partial(nl.NetRegressor(n_jobs=n, random_state=0).fit, X, y.ravel()) for n in (1, 2)]
    return best_seconds(fits[0], repeats=2) / best_seconds(fits[1], repeats=2)


def report_steps(cases: list[Case], peers: list[str]) -> None:
    times = {name: np.array(in_own_process(step_times, name, cases)) for name in [*peers, *OURS]}
    ours, rate = times["2 threads"], in_own_process(product_gflops)
    lead = np.fmin.reduce([np.full(len(cases), np.nan), *(times[name] for name in peers)]) / ours
    columns = times | {
        "Fastest peer / ours": lead,
        "1 thread / 2": times["1 thread"] / ours,
        f"Share of {rate:.0f} GFLOP/s": [case.flops for case in cases] / (1e3 * ours * rate),
    }
    labels = [f"{c.shape}, {c.batch}, {c.activation}, {c.output}, {c.optimizer}" for c in cases]
    print("Microseconds a step; the columns with threads are neurolet's.")
    header = ["Shape, batch, units, output, optimizer", *columns]
    print_table(header, zip(labels, *columns.values(), strict=True))
    narrow = np.array([max(case.sizes[1:]) < 128 for case in cases])
    for label, ratios in [("all cases", lead), ("layers under 128", lead[narrow])]:
        if len(ratios := ratios[~np.isnan(ratios)]):
            mean, worst = geometric_mean(ratios), ratios.min()
            print(f"Fastest peer / ours, {label}: geometric mean {mean:.2f}, worst {worst:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    shapes = list(dict.fromkeys(case.shape for case in CASES))
    parser.add_argument("--shapes", nargs="+", choices=shapes, help="time only these steps")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--avx2", action="store_true", help="hold every library to AVX2")
    options = parser.parse_args()
    if options.avx2:
        os.environ.update(AVX2_ONLY)  # for the processes that do the timing
    report_steps(
        [case for case in CASES if case.shape in (options.shapes or shapes)], options.peers
    )
    if not options.shapes:
        crowding = simultaneous_fits_seconds(2) / (2 * simultaneous_fits_seconds(1))
        print(f"Two fits of {WIDE.shape} at once / in turn: {crowding:.2f}")
        print(f"Default ensemble, 1 thread / 2: {in_own_process(ensemble_speedup):.2f}")


if __name__ == "__main__":
    main()
