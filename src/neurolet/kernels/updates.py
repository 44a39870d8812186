"""The update rules: gradient descent with momentum, and Adam."""

from typing import NamedTuple

from numpy import ndarray

from neurolet.kernels import layout
from neurolet.kernels.compiler import inlined
from neurolet.kernels.layout import Rule
from neurolet.kernels.vectors import lanes, load, sqrt, store_first


class Step(NamedTuple):
    """What changes from one step to the next."""

    rate: float
    decay: float  # the share of itself that each weight loses
    epsilon: float
    starts: bool  # this piece is the first of its batch
    updates: bool  # and this the last


@inlined
def update(
    rule: Rule, step: Step, pace: int, values: ndarray, gradient: ndarray, start: int, count: int
) -> None:
    """Move `values[:count]`, which are the parameters from `start` on, against their gradient."""
    rate, decay = step.rate * rule.paces[2 * pace], step.decay * rule.paces[2 * pace + 1]
    for i in range(0, count, lanes(values)):
        w, g, left = load(values, i), load(gradient, i), count - i
        if len(rule.pulls):
            g += load(rule.pulls, start + i) * w
        direction = g
        if rule.kind == layout.ADAM:
            mean = load(rule.means, start + i) * rule.beta_1 + g * (1 - rule.beta_1)
            square = load(rule.squares, start + i) * rule.beta_2 + g * g * (1 - rule.beta_2)
            store_first(rule.means, start + i, mean, left)
            store_first(rule.squares, start + i, square, left)
            direction = mean / (sqrt(square) + step.epsilon)
        elif rule.beta_1 > 0:
            velocity = load(rule.means, start + i) * rule.beta_1 + g
            store_first(rule.means, start + i, velocity, left)
            direction = g + velocity * rule.beta_1 if rule.kind == layout.NESTEROV else velocity
        change = direction * rate + w * decay
        if len(rule.movable):
            change *= load(rule.movable, start + i)
        store_first(values, i, w - change, left)
