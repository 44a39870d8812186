"""A network whose outputs are fed back to its inputs, and backpropagation through time.

Up to BLOCK runs, each from its own row, go through time together. Each step is one block. The
network has no gains.
"""

from typing import NamedTuple

from numpy import ndarray

from neurolet.kernels import layout
from neurolet.kernels.backward import backward
from neurolet.kernels.compiler import compiled, inlined
from neurolet.kernels.forward import forward
from neurolet.kernels.functions import clip
from neurolet.kernels.gradients import learn_layer
from neurolet.kernels.inputs import read_inputs
from neurolet.kernels.layout import Job, Scratch, Workspace, padded
from neurolet.kernels.lookups import learn_lookup
from neurolet.kernels.losses import measure, read_targets
from neurolet.kernels.matrices import clear, multiply
from neurolet.kernels.threads import flush_denormals, set_float_mode
from neurolet.kernels.updates import Step
from neurolet.kernels.vectors import after, lanes, load, store, where


class Loop(NamedTuple):
    """The last dense inputs are `taps` · past outputs, and an output is `carry` · past + net."""

    taps: ndarray  # (n_taps, n_lags), the oldest lag first
    carry: ndarray  # (n_lags,)
    patches: ndarray  # (n, 4): first tap, taps, first lag, lags; `taps` is 0 outside them
    first_carried: int  # `carry` is 0 before it
    n_taps: int
    n_lags: int
    n_steps: int
    lasts: ndarray  # for each row, the last of its series
    limits: ndarray  # (2, outputs): the least and the most that each can be
    largest_error: float
    outputs: ndarray  # (n_lags + n_steps, outputs, stride)
    errors: ndarray  # ∂loss/∂outputs
    order: ndarray  # the rows of one step


@compiled(allocates=False)
def unroll(job: Job, scratch: Scratch, loop: Loop) -> float:
    """Run freely from each row of `plan.order`, learn from each batch, and return the loss."""
    plan = job.plan
    mode = flush_denormals()
    learning = job.rule.kind != layout.LOSS_ONLY
    loss = 0.0
    for batch in range(len(plan.order) // plan.batch_size):
        starts = after(plan.order, batch * plan.batch_size)
        _run(job, scratch, loop, starts, learning)
        if learning:
            loss += _learn(job, scratch, loop, starts, batch)
    set_float_mode(mode)
    return loss


@inlined
def _run(job: Job, scratch: Scratch, loop: Loop, starts: ndarray, learning: bool) -> None:
    net, rows, goal, _, plan, _ = job
    n_runs = plan.batch_size
    stride = padded(n_runs)
    n_lags = loop.n_lags
    width = goal.n_targets * stride
    for r in range(stride):
        first = (starts[min(r, n_runs - 1)] - n_lags) * goal.n_targets
        for i in range(n_lags * goal.n_targets):
            loop.outputs[i * stride + r] = goal.targets[first + i]
    for t in range(loop.n_steps):
        work = _block(job.work, t * learning)
        past = after(loop.outputs, t * width)
        now = after(past, n_lags * width)
        fed_back = after(work.units, rows.n_dense * stride - loop.n_taps * width)
        _choose_rows(loop, starts, n_runs, t)
        read_inputs(net, rows, loop.order, n_runs, stride, scratch.staged, work.units)
        clear(fed_back, loop.n_taps * width)
        for i in range(len(loop.patches)):
            tap = loop.patches[i, 0]
            lag = loop.patches[i, 2]
            sums = after(fed_back, tap * width)
            taps = after(loop.taps, tap * n_lags + lag)
            read = after(past, lag * width)
            height = loop.patches[i, 1]
            multiply(
                sums, width, taps, n_lags, 1, read, width, height, width, loop.patches[i, 3], True
            )
        lag = loop.first_carried
        read = after(past, lag * width)
        multiply(
            now,
            width,
            after(loop.carry, lag),
            n_lags,
            1,
            read,
            width,
            1,
            width,
            n_lags - lag,
            False,
        )
        forward(net, work.units, work.deltas, work.deltas, stride, False, learning, 0.0, 0)
        top = after(work.units, net.layers[len(net.layers) - 1].first_unit * stride)
        for i in range(0, width, lanes(now)):
            low = loop.limits[0, i // stride]
            high = loop.limits[1, i // stride]
            y = load(now, i) + load(top, i)
            store(now, i, where(y < low, low, where(y > high, high, y)))


@inlined
def _learn(job: Job, scratch: Scratch, loop: Loop, starts: ndarray, batch: int) -> float:
    """Last step first: an output's error is its loss's, plus what later steps have sent back."""
    net, rows, goal, rule, plan, _ = job
    n_runs = plan.batch_size
    stride = padded(n_runs)
    n_lags = loop.n_lags
    width = goal.n_targets * stride
    n_sources = net.layers[len(net.layers) - 1].first_unit * stride
    top = after(scratch.errors, n_sources)
    fed_back = after(scratch.errors, rows.n_dense * stride - loop.n_taps * width)
    clear(loop.errors, (n_lags + loop.n_steps) * width)
    loss = 0.0
    for t in range(loop.n_steps - 1, -1, -1):
        work = _block(job.work, t)
        past = after(loop.errors, t * width)
        _choose_rows(loop, starts, n_runs, t)
        read_targets(goal, loop.order, n_runs, stride, scratch)
        for r in range(n_runs):
            scratch.weights[r] *= loop.order[r] == starts[r] + t
        outputs = after(loop.outputs, (n_lags + t) * width)
        loss += measure(goal, outputs, top, goal.n_targets, stride, 1.0, scratch)
        for i in range(0, width, lanes(top)):
            store(top, i, clip(load(top, i) + load(past, n_lags * width + i), loop.largest_error))
        clear(scratch.errors, n_sources)
        backward(net, work.deltas, work.deltas, 0, stride, work, scratch)
        n_own = min(t, n_lags)  # earlier lags were given, so their errors lead nowhere
        own = after(past, (n_lags - n_own) * width)
        carry = after(loop.carry, n_lags - n_own)
        taps = after(loop.taps, n_lags - n_own)
        multiply(own, width, carry, 1, n_lags, top, width, n_own, width, 1, True)
        multiply(own, width, taps, 1, n_lags, fed_back, width, n_own, width, loop.n_taps, True)
        first = t == loop.n_steps - 1
        step = Step(plan.steps[batch, 0], plan.steps[batch, 1], rule.epsilon, first, t == 0, True)
        for index in range(1, len(net.layers)):
            learn_layer(net, index, n_runs, False, rule, step, work, scratch, 0, 1)
        for k in range(len(net.lookups)):
            learn_lookup(net, k, rows, loop.order, n_runs, rule, step, work, scratch)
    return loss


@inlined
def _choose_rows(loop: Loop, starts: ndarray, n_runs: int, t: int) -> None:
    """A run that has reached the end of its series stays there."""
    for r in range(n_runs):
        loop.order[r] = min(starts[r] + t, loop.lasts[starts[r]])


@inlined
def _block(work: Workspace, block: int) -> Workspace:
    start = block * work.block_size
    return Workspace(after(work.units, start), after(work.deltas, start), *work[2:])
