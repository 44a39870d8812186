"""Running a network on many rows, in bounded memory and on several threads."""

import numpy as np

from neurolet.kernels.forward import predict_rows
from neurolet.kernels.layout import BLOCK, GRAIN, InputRows, Net
from neurolet.network.memory import allocate
from neurolet.network.structure import Structure
from neurolet.parallel import Team, count_threads

WORK_IN_A_CALL = 1_000_000_000  # multiplications; compiled code cannot notice Ctrl-C
WORK_FOR_A_THREAD = 20_000_000


def work_per_row(structure: Structure) -> int:
    """Roughly the multiplications in one row's forward pass."""
    layers = structure.layer_records
    return int((layers["fan_in"] + 32) @ layers["n_units"])


def staging_size(structure: Structure) -> int:
    return BLOCK * (structure.sizes[0] + 2 * GRAIN)


def forward_scratch(structure: Structure, dtype: np.dtype) -> tuple[np.ndarray, ...]:
    """The last arguments of `predict_rows`."""
    units = BLOCK * structure.n_units
    staged = staging_size(structure)
    return np.empty(BLOCK, np.int64), allocate(units, dtype), allocate(staged, dtype)


def threads_for(work: int, n_jobs: int | None) -> int:
    """As many as are allowed, and have enough multiplications each."""
    most = work // WORK_FOR_A_THREAD
    return min(count_threads(n_jobs), most) if most > 1 else 1


def run_forward(
    net: Net,
    structure: Structure,
    rows: InputRows,
    n_rows: int,
    first_unit: int,
    stop_at_sums: bool,
    n_jobs: int | None,
) -> np.ndarray:
    """The units from `first_unit` on, as (rows, units)."""
    dtype = net.parameters.dtype
    work = work_per_row(structure)
    results = np.empty((n_rows, structure.n_units - first_unit), dtype)
    n_threads = threads_for(n_rows * work, n_jobs)
    rows_in_a_call = min(WORK_IN_A_CALL // work, n_rows // n_threads) // BLOCK * BLOCK + BLOCK
    starts = list(range(0, n_rows, rows_in_a_call))

    def predict(_: int) -> None:
        scratch = forward_scratch(structure, dtype)
        for start in queue:
            stop = min(start + rows_in_a_call, n_rows)
            predict_rows(net, rows, start, stop, stop_at_sums, first_unit, results, *scratch)

    queue = iter(starts)
    with Team(n_threads) as team:
        team.run(predict, abort=starts.clear)
    return results
