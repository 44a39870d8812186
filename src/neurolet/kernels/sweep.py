"""The training loop: batch after batch, forward, backward, update."""

import math

import numpy as np
from numpy import ndarray

from neurolet.kernels import layout
from neurolet.kernels.backward import backward, place_of_errors
from neurolet.kernels.compiler import compiled, inlined
from neurolet.kernels.forward import forward
from neurolet.kernels.gradients import learn_layer
from neurolet.kernels.inputs import add_noise, read_inputs
from neurolet.kernels.layout import BLOCK, GRAIN, PIECE, Job, Scratch, block_start, padded
from neurolet.kernels.lookups import learn_lookup
from neurolet.kernels.losses import measure, read_targets, works_on_sums
from neurolet.kernels.matrices import clear
from neurolet.kernels.threads import flush_denormals, set_float_mode, wait_for_all
from neurolet.kernels.updates import Step
from neurolet.kernels.vectors import after


@compiled(allocates=False)
def sweep_batches(
    job: Job, scratch: Scratch, done: int, stop: int, thread: int, n_threads: int
) -> int:
    """Work through `plan.order` from row `done` until past `stop`, and return where it got to."""
    return _sweep(job, False, scratch, done, stop, thread, n_threads)


@compiled(allocates=False)
def sweep_patterns(job: Job, scratch: Scratch, done: int, stop: int) -> int:
    """The same for batches of one row, compiled apart so that the loops over rows fall away."""
    return _sweep(job, True, scratch, done, stop, 0, 1)


@inlined
def _sweep(
    job: Job, lone: bool, scratch: Scratch, done: int, stop: int, thread: int, n_threads: int
) -> int:
    """Threads share out a batch's rows for the deltas, and then the weights for the update."""
    net, rows, _, rule, plan, work = job
    mode = flush_denormals()
    clock = plan.clock
    batch_size = 1 if lone else plan.batch_size
    n_steps = int(clock[layout.STEPS_DONE])
    batch = done // batch_size
    power_1 = clock[layout.BETA_1_POWER]
    power_2 = clock[layout.BETA_2_POWER]
    while done < stop:
        batch_start = done if lone else batch * batch_size
        batch_rows = 1 if lone else min(batch_size, len(plan.order) - batch_start)
        n_rows = min(PIECE, batch_start + batch_rows - done)
        order = after(plan.order, done)
        now = min(batch, len(plan.steps) - 1)
        rate = plan.steps[now, 0]
        decay = plan.steps[now, 1]
        dropout = plan.steps[now, 2]
        key = scramble(plan.seed + n_steps) + done

        n_blocks = (n_rows + BLOCK - 1) // BLOCK
        for block in range(n_blocks * thread // n_threads, n_blocks * (thread + 1) // n_threads):
            _propagate(job, lone, scratch, order, block, n_rows, 1 / batch_rows, dropout, key)
        # Needed for a loss alone too: in a shorter piece the blocks fall to other threads.
        wait_for_all(work.barrier, n_threads)

        ends = done + n_rows == batch_start + batch_rows
        if lone or rule.kind != layout.LOSS_ONLY:
            epsilon = rule.epsilon
            if ends and rule.kind == layout.ADAM:  # correct the moments for having started at zero
                power_1 *= rule.beta_1
                power_2 *= rule.beta_2
                rate *= math.sqrt(1 - power_2) / (1 - power_1)
                epsilon *= math.sqrt(1 - power_2)
            updates = lone or (ends and rule.kind >= layout.SGD)
            step = Step(rate, decay, epsilon, done == batch_start, updates, True)
            for index in range(0 if net.layers[0].gains >= 0 else 1, len(net.layers)):
                learn_layer(net, index, n_rows, lone, rule, step, work, scratch, thread, n_threads)
            for k in range(thread, len(net.lookups), n_threads):
                learn_lookup(net, k, rows, order, n_rows, rule, step, work, scratch)
            wait_for_all(work.barrier, n_threads)
        done += n_rows
        batch += ends
        n_steps += ends
    if thread == 0 and rule.kind >= layout.SGD:
        clock[layout.STEPS_DONE] = n_steps
        clock[layout.ROWS_DONE] = done
        clock[layout.BETA_1_POWER] = power_1
        clock[layout.BETA_2_POWER] = power_2
    set_float_mode(mode)
    return done


@inlined
def _propagate(
    job: Job,
    lone: bool,
    scratch: Scratch,
    order: ndarray,
    block: int,
    n_rows: int,
    share: float,
    dropout: float,
    key: int,
) -> None:
    """Take one block of rows forward to its loss, and back to its deltas."""
    net, rows, goal, rule, plan, work = job
    first_row = block_start(block, n_rows)
    order = after(order, first_row)
    count = block_start(block + 1, n_rows) - first_row
    stride = 1 if lone else padded(count)
    key = scramble(key + first_row)
    units = after(work.units, block * work.block_size)
    deltas = after(work.deltas, block * work.block_size)
    gain_terms = after(work.gain_terms, block * work.block_size)
    learning = lone or rule.kind != layout.LOSS_ONLY
    top = net.layers[len(net.layers) - 1]

    read_targets(goal, order, count, stride, scratch)
    read_inputs(net, rows, order, count, stride, scratch.staged, units)
    if plan.input_noise > 0:
        n_noisy = rows.n_dense if len(net.lookups) else net.layers[0].n_units
        add_noise(units, n_noisy * stride, plan.input_noise, scramble(key))
    on_sums = works_on_sums(goal.loss)
    forward(net, units, deltas, gain_terms, stride, on_sums, learning, dropout, key)

    if work.shortcuts:
        clear(scratch.errors, top.first_unit * stride)
    outputs = after(units, top.first_unit * stride)
    errors = after(scratch.errors, place_of_errors(top.first_unit, stride, work.shortcuts))
    loss = measure(goal, outputs, errors, top.n_units, stride, share, scratch)
    work.losses[block * GRAIN] += loss
    if learning:
        backward(net, deltas, gain_terms, first_row, stride, work, scratch)


@inlined
def scramble(number: int) -> int:
    """A hash: neighbouring numbers give unrelated ones, all below 2⁶²."""
    x = np.uint64(number)
    for odd in (0x3C79AC492BA7B653, 0x1C69B3F74AC4AE35):
        x = (x ^ (x >> np.uint64(29))) * np.uint64(odd)
    return np.int64((x ^ (x >> np.uint64(32))) >> np.uint64(2))  # type: ignore[return-value]


@compiled(allocates=False)
def shuffle(order: ndarray, seed: int, epoch: int) -> None:
    """Fisher and Yates' shuffle, several times quicker than NumPy's on short epochs."""
    key = scramble(scramble(seed) + epoch)
    for i in range(len(order) - 1, 0, -1):
        j = min(i, int(scramble(key + i) * 2.0**-62 * (i + 1)))
        order[i], order[j] = order[j], order[i]
