"""Time every feature beside a peer or a floor, on a small input and one ten times as large.

    python benchmarks/sweep.py [--only WORD ...] [--skip WORD ...] [--cpu] [--keep FOLDER]

A word picks the cases whose names contain it. It needs Linux, a C compiler, the extras and the
benchmark group. Each case has its own process, and both sides get one thread. A call is repeated
for 0.1 s and its best time counts, so a longer one is timed once and can move by 40% between runs.
Commands are timed from start to exit. Growth is the large time over the small. MB is what the large
call adds to the peak memory or, for a command, its whole peak. Only time is compared, and where no
library does the same job the peer is a stand-in of about the same work.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", POLARS_MAX_THREADS="1")

import argparse
import ctypes
import gc
import re
import resource
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import geometric_mean, median
from typing import NamedTuple

from common import figure, in_own_process, print_table
from numba.core.event import install_timer
from sweep_cases import classics, commands, explaining, files, fitting, jobs, sizing  # noqa: F401
from sweep_cases.registry import CASES, Finished

from neurolet.io import forks

ENOUGH_SECONDS = 0.1  # a call is repeated for this long, and its best time counts
MOST_RATIO = 2  # the targets
MOST_GROWTH = 12
HEADER = ["Case", "Peer or floor", "Small, ms", "÷ peer", "Large, ms", "÷ peer", "Growth", "MB"]
FIRST_USES = [  # each compiles code that the others do not
    "predict plain",
    "fit plain",
    "train lm",
    "grow tiling",
    "shrink plain",
    "nettalk train",
    "alvinn train",
    "gammon train",
]


class Result(NamedTuple):
    name: str
    peer: str
    small: float
    small_ratio: float
    large: float
    large_ratio: float
    growth: float
    megabytes: int


def cpu_seconds():
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1e3


def measure(run, clock):
    """The best seconds of `run`, and what its first call adds to this process's memory."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from the present size
    before = megabytes("VmRSS")
    times = []
    peak = None
    while sum(times) < ENOUGH_SECONDS:
        started = clock()
        result = run()
        times.append(clock() - started)
        if peak is None:
            is_process = isinstance(result, Finished)
            peak = result.megabytes if is_process else megabytes("VmHWM") - before
    return min(times), peak


def sweep_one(name, clock):
    warnings.simplefilter("ignore")
    forks.inherited_polars = False  # the parent started no threads, so no fallback is needed
    case = CASES[name]
    cells = []
    for scale in 1, 10:
        ours, peer = case.prepare(scale)
        if scale == 1 and not name.startswith("neurolet"):
            ours()  # imports, and loads compiled code
            peer()
        seconds, peak = measure(ours, clock)
        cells += [1000 * seconds, seconds / measure(peer, clock)[0]]
    return Result(name, case.peer, *cells, cells[2] / cells[0], round(peak))


def seconds_compiling(name, clock):
    warnings.simplefilter("ignore")
    spent = []
    started = time.perf_counter(), clock()
    with install_timer("numba:compiler_lock", spent.append):
        CASES[name].prepare(1)[0]()
    return sum(spent) * (clock() - started[1]) / (time.perf_counter() - started[0])


def sweep(names, clock, results):
    """Each case has a process, forked from one that has imported everything and run nothing."""
    gc.freeze()
    for name in names:
        with ProcessPoolExecutor(1, get_context("fork")) as process:
            job = process.submit(sweep_one, name, clock)
            if error := job.exception():
                yield name, f"FAILED: {error!r}"
            else:
                results.append(job.result())
                yield results[-1]


def summarise(results):
    """The ratios at each size, and then every case that misses a target, the worst first."""
    sizes = {"Small": [r.small_ratio for r in results], "Large": [r.large_ratio for r in results]}
    for size, ratios in sizes.items():
        print(
            f"{size}: of {len(ratios)} cases, {sum(r < 1 for r in ratios)} are faster than their"
            f" peer and {sum(r > MOST_RATIO for r in ratios)} take over {MOST_RATIO} times as long."
            f" Geometric mean {figure(geometric_mean(ratios))}, median {figure(median(ratios))},"
            f" worst {figure(max(ratios))}."
        )
    print(f"{sum(r.growth > MOST_GROWTH for r in results)} grow over {MOST_GROWTH} times.")

    def excess(r):
        return max(r.small_ratio / MOST_RATIO, r.large_ratio / MOST_RATIO, r.growth / MOST_GROWTH)

    if missed := [r for r in results if excess(r) > 1]:
        print_table(["Misses a target", *HEADER[1:]], sorted(missed, key=excess, reverse=True))


def first_uses(names, clock):
    for name in names:
        with tempfile.TemporaryDirectory() as os.environ["NUMBA_CACHE_DIR"]:
            yield name, in_own_process(seconds_compiling, name, clock)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help='"compile" picks the first uses')
    parser.add_argument("--skip", nargs="+", default=[])
    parser.add_argument("--cpu", action="store_true", help="CPU time, for a busy machine")
    parser.add_argument("--keep", type=Path, help="a folder in which models last between runs")
    arguments = parser.parse_args()
    clock = cpu_seconds if arguments.cpu else time.perf_counter

    def wanted(name):
        return any(word in name for word in arguments.only) and not any(
            word in name for word in arguments.skip
        )

    with tempfile.TemporaryDirectory() as folder:
        os.chdir(arguments.keep or folder)  # the cases keep their files and fitted models here
        results = []
        if cases := list(filter(wanted, CASES)):
            print_table(HEADER, sweep(cases, clock, results))
        if results:
            summarise(results)
        if names := [name for name in FIRST_USES if wanted(f"compile {name}")]:
            print_table(["First use", "Compiling, s"], first_uses(names, clock))
    if failed := len(cases) - len(results):
        raise SystemExit(f"{failed} case(s) failed")


if __name__ == "__main__":
    main()
