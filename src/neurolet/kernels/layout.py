"""How a network, its data and its working memory look to the kernels.

Rows go through a network in blocks of up to 64. A block is stored unit by unit, the inputs first:
`units[unit * stride + row]`. So a vector holds one unit for several rows, any layer size fills its
vectors, and each layer reads one contiguous range. A lone row has stride 1, and its vectors run
across units instead. Arrays that the kernels read by whole vectors have SLACK numbers to spare.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from neurolet.kernels.compiler import inlined

GRAIN = 16  # strides are multiples of the widest vector
BLOCK = 64  # rows that go through the layers together
PIECE = 512  # rows of a batch in memory at once; a larger batch adds up its pieces' gradients
SLACK = GRAIN * BLOCK


def _record(kind: type, names: str) -> np.dtype:
    return np.dtype([(name, kind) for name in names.split()])


# A layer's parameters start at `weights`: fan_in rows of n_units, a row of biases and, if `gains`
# is not -1, a row of gains. Layer 0 is the inputs, which have gains at most. `column` is where
# the layer starts in an array that holds deltas row by row.
LAYER = _record(np.int64, "first_source fan_in first_unit n_units activation weights gains column")
LINEAR, RELU, LEAKY_RELU, SIGMOID, TANH, SILU, GAINED_SILU, STEP, SIGN, EXP = range(10)
STEPWISE_SIGMOID, STEPWISE_TANH, SOFTMAX, GAIN, GAUSSIAN, SINE, COSINE, SOFTSIGN = range(10, 18)
SQUARE = 18
# FANN's tanh of straight pieces goes through these points, and jumps to 1 after the last.
STEPWISE_SUMS = (0.5493061543, 1.4722193480, 2.6466529369)
STEPWISE_OUTPUTS = (0.5, 0.9, 0.99)
LEAK = 0.01

# A table of n_rows × width parameters, read through column `source` of the positions or codes.
LOOKUP = _record(np.int64, "kind source table n_rows width first_unit")
CURVE, CATEGORY, SPARSE = range(3)

SQUARED, ABSOLUTE, HUBER, QUANTILE, BINARY, MULTICLASS, POISSON, TWEEDIE, SQUARED_LOG = range(9)
GIVEN_DELTAS = 9
LOSS_ONLY, GRADIENT_ONLY, SGD, NESTEROV, ADAM = range(5)


class Net(NamedTuple):
    parameters: ndarray
    layers: ndarray
    lookups: ndarray


class InputRows(NamedTuple):
    """The inputs, each flattened row by row. Sparse rows are in CSR form, or empty."""

    dense: ndarray
    positions: ndarray
    codes: ndarray
    sparse_values: ndarray
    sparse_columns: ndarray
    sparse_starts: ndarray
    n_dense: int
    n_positions: int
    n_codes: int


class Goal(NamedTuple):
    """What the outputs should be. One target a row for several outputs is a class number."""

    targets: ndarray
    n_targets: int
    weights: ndarray  # empty if rows count equally
    loss: int
    loss_parameter: float


class Rule(NamedTuple):
    """How a gradient changes the parameters. Arrays that do not apply are empty."""

    kind: int
    beta_1: float  # also SGD's momentum
    beta_2: float
    epsilon: float
    means: ndarray  # also SGD's velocities
    squares: ndarray
    multipliers: ndarray  # of rate and decay: each layer's weights, biases, gains; each look-up
    movable: ndarray  # 1 or 0 for each parameter
    penalties: ndarray  # a penalty's gradient over the weight, for each parameter
    lower: ndarray  # the least that each parameter may be; for a curve, each rise
    upper: ndarray


class Plan(NamedTuple):
    """One sweep over some rows."""

    order: ndarray
    batch_size: int
    steps: ndarray  # (rate, decay, dropout) for each step; the last holds for any further steps
    input_noise: float
    seed: int
    clock: ndarray  # see the indices below


STEPS_DONE, BETA_1_POWER, BETA_2_POWER, ROWS_DONE = range(4)


class Workspace(NamedTuple):
    """Memory that the threads share, for one piece of a batch."""

    units: ndarray  # block after block, `block_size` apart
    deltas: ndarray  # likewise; holds each unit's slope until the backward pass gets there
    gain_terms: ndarray  # likewise: ∂output/∂gain, and then each row's part of a gain's gradient
    row_deltas: ndarray  # row after row, `row_stride` apart
    gradient: ndarray
    touched: ndarray  # marks the rows of large tables that have a gradient
    losses: ndarray  # a sum for each block, GRAIN apart
    barrier: ndarray
    block_size: int
    row_stride: int
    first_delta: int  # deltas are not needed for earlier units
    shortcuts: bool


class Job(NamedTuple):
    net: Net
    rows: InputRows
    goal: Goal
    rule: Rule
    plan: Plan
    work: Workspace


class Scratch(NamedTuple):
    """Memory that belongs to one thread."""

    staged: ndarray  # a block's inputs, row by row
    targets: ndarray
    weights: ndarray
    errors: ndarray  # ∂loss/∂output of the units being worked on
    chunk: ndarray  # part of the gradient, on its way into the parameters


@inlined
def padded(count: int) -> int:
    return (count + GRAIN - 1) // GRAIN * GRAIN


@inlined
def block_start(block: int, n_rows: int) -> int:
    """The first row of a block. Blocks share the rows evenly, whatever the number of threads."""
    n_blocks = (n_rows + BLOCK - 1) // BLOCK
    if block == 0 or block == n_blocks:
        return n_rows if block else 0
    return block * (padded(n_rows) // GRAIN) // n_blocks * GRAIN
