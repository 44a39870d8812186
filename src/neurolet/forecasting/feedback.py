"""The engine for a network whose outputs are fed back."""

import math
from typing import NamedTuple

import numpy as np

from neurolet.kernels import layout
from neurolet.kernels.layout import BLOCK, Goal, Job, Plan, Rule, padded
from neurolet.kernels.unrolled import Loop, unroll
from neurolet.network.engine import Engine, _workspace, new_clock
from neurolet.network.examples import Examples
from neurolet.network.inputs import Inputs
from neurolet.network.memory import allocate, with_slack
from neurolet.network.network import Network


class Feedback(NamedTuple):
    """A network's last dense inputs are the taps of each output. The oldest lag comes first."""

    taps: np.ndarray  # (taps, lags)
    carry: np.ndarray  # (lags,) weights of the past outputs, which are added to the network's
    limits: np.ndarray  # (2, outputs): the least and the most that each can be
    lasts: np.ndarray  # (rows,) the last row of each row's series


def _patches(taps: np.ndarray) -> np.ndarray:
    """As in `Loop`. With a yearly season, nearly every lag is read by a single tap."""
    read = taps != 0
    firsts = read.argmax(axis=0)
    counts = len(taps) - read[::-1].argmax(axis=0) - firsts
    lags = np.flatnonzero(np.diff(firsts, prepend=-1) | np.diff(counts, prepend=-1))
    return np.column_stack([firsts[lags], counts[lags], lags, np.diff(lags, append=len(firsts))])


class FeedbackEngine(Engine):
    """Runs a network on from given rows. The targets of the rows before are its history."""

    n_steps = 1  # in a run that is learned from
    largest_error = math.inf  # of each derivative by an output, against exploding gradients

    def __init__(self, net: Network, feedback: Feedback) -> None:
        super().__init__(net, BLOCK)
        self._feedback = feedback
        self._patches = _patches(feedback.taps)

    def run(
        self, examples: Examples, rule: Rule, plan: Plan, done: int = 0, goal: Goal | None = None
    ) -> float:
        """Learn from batches of runs that start at `plan.order`; return a step's mean loss."""
        n_batches = len(plan.order) // plan.batch_size
        steps = np.broadcast_to(plan.steps, (n_batches, 3)).copy()
        if rule.kind == layout.ADAM:  # correct the moments for having started at zero
            counts = plan.clock[layout.STEPS_DONE] + np.arange(1, n_batches + 1)
            steps[:, 0] *= np.sqrt(1 - rule.beta_2**counts) / (1 - rule.beta_1**counts)
        plan.clock[layout.STEPS_DONE] += n_batches
        loss, _ = self._unroll(examples, rule, plan._replace(steps=steps), self.n_steps)
        return loss / (len(plan.order) * self.n_steps)

    def simulate(
        self, inputs: Inputs, outputs: np.ndarray, starts: np.ndarray, n_steps: int
    ) -> np.ndarray:
        """(starts, n_steps, outputs). What lies past the end of a series means nothing."""
        examples = Examples(self.net, inputs, outputs)
        none = self._nothing
        rule = Rule(layout.LOSS_ONLY, 0.0, 0.0, 0.0, none, none, np.empty(0), *[none] * 4)
        runs = []
        for some in np.split(starts, range(BLOCK, len(starts), BLOCK)):
            plan = Plan(some, len(some), np.zeros((1, 3)), 0.0, 0, new_clock())
            run = self._unroll(examples, rule, plan, int(n_steps))[1]
            runs.append(run[-n_steps:, :, : len(some)].transpose(2, 0, 1))
        return np.concatenate(runs)

    def _unroll(
        self, examples: Examples, rule: Rule, plan: Plan, n_steps: int
    ) -> tuple[float, np.ndarray]:
        net = self.net
        taps, carry, limits, lasts = self._feedback
        if not len(carry) <= plan.order.min() <= lasts.max() < examples.n_rows == len(lasts):
            raise ValueError("a run needs its history and its series among the rows")
        shape = len(carry) + n_steps, net.sizes[-1], padded(plan.batch_size)
        size = math.prod(shape)
        loop = Loop(
            with_slack(taps.ravel(), net.dtype),
            with_slack(carry, net.dtype),
            self._patches,
            int((carry != 0).argmax() if carry.any() else len(carry) - 1),
            len(taps),
            len(carry),
            n_steps,
            lasts,
            np.array(limits, float),
            float(self.largest_error),
            outputs=allocate(size, net.dtype),
            errors=allocate(size, net.dtype),
            order=np.zeros(plan.batch_size, np.int64),
        )
        work = _workspace(net, 1 if rule.kind == layout.LOSS_ONLY else n_steps, True)
        job = Job(
            net.compiled, examples.rows, examples.goal, rule, plan, work._replace(shortcuts=True)
        )
        return unroll(job, self._scratch[0], loop), loop.outputs[:size].reshape(shape)
