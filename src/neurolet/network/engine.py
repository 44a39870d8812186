"""The bridge to the compiled training loop: working memory, threads, and short calls."""

import time
from collections import defaultdict

import numpy as np

from neurolet.kernels import layout
from neurolet.kernels.gradients import CHUNK_ROWS
from neurolet.kernels.layout import (
    BLOCK,
    GRAIN,
    PIECE,
    SLACK,
    Goal,
    Job,
    Plan,
    Rule,
    Scratch,
    Workspace,
)
from neurolet.kernels.sweep import sweep_batches, sweep_patterns
from neurolet.network.base import BaseNetwork
from neurolet.network.examples import Examples, signature
from neurolet.network.inputs import take
from neurolet.network.losses import CustomLoss
from neurolet.network.memory import allocate, read_only
from neurolet.network.prediction import WORK_IN_A_CALL, staging_size, work_per_row
from neurolet.network.sharing import Sharing
from neurolet.network.slopes import output_deltas
from neurolet.parallel import Team, Threaded, count_threads

# Multiplications in a batch's forward pass for each thread: it may pay, and it surely does.
WORK_TO_SHARE = 500_000
WORK_SURE_TO_SHARE = 16_000_000
WORK_IN_A_TRIAL = 16_000_000
ALONE = Team(1)


def new_clock() -> np.ndarray:
    return np.array([0.0, 1.0, 1.0, 0.0])


class Engine(Threaded):
    """Runs one network forward and backward. Use it in a `with` block, which ends its threads."""

    def __init__(
        self,
        net: BaseNetwork,
        batch_size: int = PIECE,
        n_jobs: int | None = 1,
        input_deltas: bool = False,
    ) -> None:
        self.net = net
        self._fits = signature(net)
        self._piece = min(batch_size, PIECE)
        n_blocks = -(-self._piece // BLOCK)
        work = work_per_row(net.structure)
        most_threads = min(n_blocks, self._piece * work // WORK_TO_SHARE)
        self.team = Team(min(count_threads(n_jobs), most_threads) if most_threads > 1 else 1)
        self._rows_in_a_call = max(1, WORK_IN_A_CALL // (work * (16 if batch_size < 16 else 2)))
        self._in_doubt = 1 < self.team.size > self._piece * work // WORK_SURE_TO_SHARE
        self._sharing: dict[int, Sharing] = defaultdict(Sharing)  # by the kind of rule
        self._rows_in_a_trial = max(1, WORK_IN_A_TRIAL // work)
        self._work = _workspace(net, n_blocks, input_deltas)
        self._scratch = [_scratch(net) for _ in range(self.team.size)]
        self._nothing = np.empty(0, net.dtype)

    def loss(self, examples: Examples, order: np.ndarray | None = None) -> float:
        """The mean loss of rows `order`, or of all rows."""
        return self._whole_batch(layout.LOSS_ONLY, examples, examples.goal, order)

    def gradient(
        self, examples: Examples, order: np.ndarray | None = None
    ) -> tuple[float, np.ndarray]:
        """The mean loss and its gradient, laid out like `net.parameters`; zero where cut."""
        loss = self._whole_batch(layout.GRADIENT_ONLY, examples, examples.goal, order)
        gradient = self._work.gradient[: len(self.net.mask)] * self.net.mask
        self._work.gradient[:] = 0
        return loss, gradient

    def deltas(
        self, examples: Examples, order: np.ndarray, given: np.ndarray | None = None
    ) -> np.ndarray:
        """∂(a row's loss)/∂(each unit's sum), as (rows, units), for at most PIECE rows.

        With `given`, (all rows, outputs), those are the last layer's deltas in place of the loss's.
        The inputs' columns are meaningful only with `input_deltas`.
        """
        if len(order) > self._piece:
            raise ValueError(f"deltas takes at most {self._piece} rows at once, not {len(order)}")
        goal = examples.goal
        n_outputs = self.net.sizes[-1]
        scale = len(order)
        if given is not None:
            given = np.ascontiguousarray(given, self.net.dtype).reshape(examples.n_rows, n_outputs)
            goal = Goal(
                read_only(given), n_outputs, read_only(self._nothing), layout.GIVEN_DELTAS, 0.0
            )
            scale *= n_outputs
        self._whole_batch(layout.GRADIENT_ONLY, examples, goal, order)
        self._work.gradient[:] = 0
        rows = self._work.row_deltas[: len(order) * self._work.row_stride].reshape(len(order), -1)
        places = self.net.structure.layer_records[["column", "n_units"]].tolist()
        return scale * np.hstack([rows[:, column : column + n] for column, n in places])

    def last_units(self, n_rows: int) -> np.ndarray:
        """The outputs of all but the last layer in the last call of `deltas`, as (units, rows)."""
        return self._by_unit(self._work.units, n_rows)[: self.net.structure.first_units[-2]]

    def last_gain_terms(self, n_rows: int) -> np.ndarray:
        """Like the last `deltas` that were `given`, but by each unit's gain in place of its sum."""
        return n_rows * self.net.sizes[-1] * self._by_unit(self._work.gain_terms, n_rows).T

    def _by_unit(self, blocks: np.ndarray, n_rows: int) -> np.ndarray:
        n_units = self.net.structure.n_units
        parts = []
        for block in range(-(-n_rows // BLOCK)):
            count = layout.block_start(block + 1, n_rows) - layout.block_start(block, n_rows)
            stride = layout.padded(count)
            values = blocks[block * self._work.block_size :][: n_units * stride]
            parts.append(values.reshape(n_units, stride)[:, :count])
        return np.hstack(parts)

    def _whole_batch(
        self, kind: int, examples: Examples, goal: Goal, order: np.ndarray | None
    ) -> float:
        order = np.arange(examples.n_rows) if order is None else order
        none = self._nothing
        rule = Rule(kind, 0.0, 0.0, 0.0, none, none, np.empty(0), none, none, none, none)
        small = kind == layout.LOSS_ONLY and self._piece < PIECE
        batch_size = -(-self._piece // BLOCK) * BLOCK if small else len(order)
        plan = Plan(order, batch_size, np.zeros((1, 3)), 0.0, 0, new_clock())
        return self.run(examples, rule, plan, goal=goal)

    def run(
        self, examples: Examples, rule: Rule, plan: Plan, done: int = 0, goal: Goal | None = None
    ) -> float:
        """Carry out a plan from row `done` of its order, and return the mean loss of those rows."""
        order = plan.order
        work = self._work
        if examples.fits != self._fits:
            raise ValueError("these examples were prepared for a network of another shape")
        if min(plan.batch_size, PIECE) > len(work.losses) // GRAIN * BLOCK:
            raise ValueError(f"this engine was made for batches of {self._piece} rows")
        if not 0 <= order.min() <= order.max() < examples.n_rows:
            raise ValueError(f"row numbers must lie within 0 to {examples.n_rows - 1}")
        job = Job(self.net.compiled, examples.rows, goal or examples.goal, rule, plan, work)
        work.losses[:] = 0
        if isinstance(examples.loss, CustomLoss) and job.goal is examples.goal:
            return self._run_custom(job, examples, examples.loss, done)

        def work_on(thread: int) -> int:
            if plan.batch_size == 1 and rule.kind >= layout.SGD:
                return sweep_patterns(job, self._scratch[0], done, stop)
            return sweep_batches(job, self._scratch[thread], done, stop, thread, team.size)

        n_rows = len(order) - done
        sharing = self._sharing[rule.kind] if self._in_doubt else None
        while done < len(order):
            team = ALONE if sharing and not sharing.shares else self.team
            most = self._rows_in_a_trial if sharing and sharing.on_trial else self._rows_in_a_call
            stop = min(done + most, len(order))
            started = time.perf_counter()
            reached = team.run(work_on, abort=lambda: work.barrier.fill(1))
            if sharing:
                sharing.record(reached - done, time.perf_counter() - started)
            done = reached
        return float(work.losses.sum()) / n_rows

    def _run_custom(self, job: Job, examples: Examples, loss: CustomLoss, done: int) -> float:
        """Batch by batch, since the user's function must give the kernels their output deltas."""
        plan = job.plan
        given = np.empty_like(examples.targets)
        job = job._replace(goal=job.goal._replace(targets=read_only(given)))
        X = examples.X if examples.n_rows == 1 else take(examples.X, np.arange(examples.n_rows))
        total = 0.0
        for start in range(done, len(plan.order), plan.batch_size):
            rows = plan.order[start : start + plan.batch_size]
            batch = X if examples.n_rows == 1 else take(X, rows)
            outputs = self.net.predict(batch, n_jobs=1)
            losses, errors = loss.evaluate(outputs, examples.targets[rows])
            given[rows] = output_deltas(self.net, batch, outputs, errors)
            shares = examples.weights[rows] if len(examples.weights) else 1
            total += float(np.sum(losses.mean(axis=1) * shares))
            sweep_batches(job, self._scratch[0], start, start + len(rows), 0, 1)
        return total / (len(plan.order) - done)


def _workspace(net: BaseNetwork, n_blocks: int, input_deltas: bool) -> Workspace:
    structure = net.structure
    dtype = net.dtype
    block_size = BLOCK * structure.n_units + SLACK
    last = structure.layer_records[-1]
    n_vectors = int(last["column"] + last["n_units"]) // GRAIN + 1
    row_stride = (n_vectors | 1) * GRAIN  # odd, to spread over the cache
    trains_inputs = input_deltas or net.stage.scaled or bool(net.stage.tables)
    return Workspace(
        units=allocate(n_blocks * block_size, dtype),
        deltas=allocate(n_blocks * block_size, dtype),
        gain_terms=allocate(n_blocks * block_size if net.gains else 0, dtype),
        row_deltas=allocate(n_blocks * BLOCK * row_stride, dtype),
        gradient=allocate(structure.size, dtype),
        touched=np.zeros(sum(table.size for table in net.tables), bool),
        losses=np.zeros(n_blocks * GRAIN),
        barrier=allocate(2, np.int64),
        block_size=block_size,
        row_stride=row_stride,
        first_delta=0 if trains_inputs else structure.sizes[0],
        shortcuts=structure.has_shortcuts,
    )


def _scratch(net: BaseNetwork) -> Scratch:
    structure = net.structure
    curves = [curve.size for curve in net.views("curve")]
    chunk = max(CHUNK_ROWS * max(net.sizes[1:]), net.sizes[0], *curves)
    sizes = staging_size(structure), BLOCK * net.sizes[-1], BLOCK, BLOCK * structure.n_units, chunk
    return Scratch._make(allocate(size, net.dtype) for size in sizes)
