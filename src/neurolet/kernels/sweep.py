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
from neurolet.kernels.layout import (
    BLOCK,
    GRAIN,
    PIECE,
    Goal,
    Net,
    Plan,
    Rows,
    Rule,
    Scratch,
    Workspace,
    block_start,
    padded,
)
from neurolet.kernels.lookups import learn_lookup
from neurolet.kernels.losses import measure, read_targets, works_on_sums
from neurolet.kernels.matrices import clear
from neurolet.kernels.threads import flush_denormals, set_float_mode, wait_for_all
from neurolet.kernels.updates import Step
from neurolet.kernels.vectors import after


@compiled(allocates=False)
def sweep(
    net: Net,
    rows: Rows,
    goal: Goal,
    rule: Rule,
    plan: Plan,
    work: Workspace,
    scratch: Scratch,
    done: int,
    stop: int,
    thread: int,
    n_threads: int,
) -> int:
    """Work through `plan.order` from row `done` until past `stop`, and return where it got to.

    Threads first share out a batch's rows, for the outputs and deltas, and then the weights, for
    the gradient and the update.
    """
    mode = flush_denormals()
    clock, learning, lone = plan.clock, rule.kind != layout.LOSS_ONLY, plan.batch_size == 1
    n_steps, power_1, power_2 = (
        clock[layout.STEPS_DONE],
        clock[layout.BETA_1_POWER],
        clock[layout.BETA_2_POWER],
    )
    batch = done // plan.batch_size
    while done < stop:
        batch_start = batch * plan.batch_size
        batch_stop = min(batch_start + plan.batch_size, len(plan.order))
        n_rows, order = min(PIECE, batch_stop - done), after(plan.order, done)
        now = min(batch, len(plan.steps) - 1)
        rate, decay, dropout = plan.steps[now, 0], plan.steps[now, 1], plan.steps[now, 2]

        n_blocks = (n_rows + BLOCK - 1) // BLOCK
        first, last = 0, n_blocks
        if n_threads > 1:
            first, last = n_blocks * thread // n_threads, n_blocks * (thread + 1) // n_threads
        for block in range(first, last):
            first_row = block_start(block, n_rows)
            count = block_start(block + 1, n_rows) - first_row
            stride, block_order = 1 if lone else padded(count), after(order, first_row)
            units, deltas = (
                after(work.units, block * work.block_size),
                after(work.deltas, block * work.block_size),
            )
            key = scramble(scramble(plan.seed + int(n_steps)) + done + first_row)

            read_targets(goal, block_order, count, stride, scratch)
            read_inputs(net, rows, block_order, count, stride, scratch.staged, units)
            if plan.input_noise > 0:
                add_noise(
                    units,
                    (rows.n_dense or net.layers[0].n_units) * stride,
                    plan.input_noise,
                    scramble(key),
                )
            forward(
                net,
                units,
                deltas,
                scratch.bends,
                stride,
                works_on_sums(goal.loss),
                learning,
                dropout,
                key,
            )
            top = net.layers[len(net.layers) - 1]
            if work.shortcuts:
                clear(scratch.errors, top.first_unit * stride)
            outputs, errors = (
                after(units, top.first_unit * stride),
                after(scratch.errors, place_of_errors(top.first_unit, stride, work.shortcuts)),
            )
            share = 1 / (batch_stop - batch_start)
            work.losses[block * GRAIN] += measure(
                goal, outputs, errors, top.n_units, stride, share, scratch
            )
            if learning:
                backward(net, deltas, first_row, stride, work, scratch)

        ends = done + n_rows == batch_stop
        if learning:
            epsilon = rule.epsilon
            if ends:
                n_steps += 1
            if ends and rule.kind == layout.ADAM:  # correct the moments for having started at zero
                power_1, power_2 = power_1 * rule.beta_1, power_2 * rule.beta_2
                rate *= math.sqrt(1 - power_2) / (1 - power_1)
                epsilon *= math.sqrt(1 - power_2)
            step = Step(rate, decay, epsilon, done == batch_start, ends and rule.kind >= layout.SGD)
            if n_threads > 1:
                wait_for_all(work.barrier, n_threads)
            for index in range(len(net.layers)):
                learn_layer(net, index, n_rows, lone, rule, step, work, scratch, thread, n_threads)
            for k in range(thread, len(net.lookups), n_threads):
                learn_lookup(net, k, rows, order, n_rows, rule, step, work, scratch)
            if n_threads > 1:
                wait_for_all(work.barrier, n_threads)
        done += n_rows
        batch += ends
    if thread == 0 and rule.kind >= layout.SGD:
        clock[layout.STEPS_DONE], clock[layout.ROWS_DONE] = n_steps, done
        clock[layout.BETA_1_POWER], clock[layout.BETA_2_POWER] = power_1, power_2
    set_float_mode(mode)
    return done


@inlined
def scramble(number: int) -> int:
    """A hash: neighbouring numbers give unrelated ones, all below 2⁶²."""
    x = np.uint64(number)
    for odd in (0x3C79AC492BA7B653, 0x1C69B3F74AC4AE35):
        x = (x ^ (x >> np.uint64(29))) * np.uint64(odd)
    return np.int64((x ^ (x >> np.uint64(32))) >> np.uint64(2))


@compiled(allocates=False)
def shuffle(order: ndarray, seed: int, epoch: int) -> None:
    """Fisher and Yates' shuffle, several times quicker than NumPy's on short epochs."""
    key = scramble(scramble(seed) + epoch)
    for i in range(len(order) - 1, 0, -1):
        j = min(i, int(scramble(key + i) * 2.0**-62 * (i + 1)))
        order[i], order[j] = order[j], order[i]
