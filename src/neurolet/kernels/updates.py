"""The update rules: gradient descent with momentum, and Adam."""

from typing import NamedTuple

from numpy import ndarray

from neurolet.kernels import layout
from neurolet.kernels.compiler import inlined
from neurolet.kernels.functions import maximum
from neurolet.kernels.layout import Rule
from neurolet.kernels.vectors import after, lanes, load, over_root, store_first, where


class Step(NamedTuple):
    """What changes from one step to the next."""

    rate: float
    decay: float  # the share of itself that each weight loses
    epsilon: float
    starts: bool  # this piece is the first of its batch
    updates: bool  # and this the last
    masks: bool  # the values are parameters, so `rule.movable` applies to them


@inlined
def update(
    rule: Rule, step: Step, group: int, values: ndarray, gradient: ndarray, start: int, count: int
) -> None:
    """Move `values[:count]`, which are the parameters from `start` on, against their gradient."""
    has_momentum = rule.kind != layout.ADAM and rule.beta_1 > 0
    if len(rule.penalties) or len(rule.movable) or len(rule.lower) or has_momentum:
        _update(rule.kind, True, rule, step, group, values, gradient, start, count)
    elif rule.kind == layout.ADAM:  # the two common cases get loops with no tests in them
        _update(layout.ADAM, False, rule, step, group, values, gradient, start, count)
    else:
        _update(layout.SGD, False, rule, step, group, values, gradient, start, count)


@inlined
def _update(
    kind: int,
    extras: bool,
    rule: Rule,
    step: Step,
    group: int,
    values: ndarray,
    gradient: ndarray,
    start: int,
    count: int,
) -> None:
    multipliers = after(rule.multipliers, 2 * group)
    rate = step.rate * multipliers[0]
    decay = step.decay * multipliers[1]
    for i in range(0, count, lanes(values)):
        w = load(values, i)
        g = load(gradient, i)
        left = count - i
        if extras and len(rule.penalties):
            g += load(rule.penalties, start + i) * w
        direction = g
        if kind == layout.ADAM:
            mean = load(rule.means, start + i) * rule.beta_1 + g * (1 - rule.beta_1)
            square = load(rule.squares, start + i) * rule.beta_2 + g * g * (1 - rule.beta_2)
            store_first(rule.means, start + i, mean, left)
            store_first(rule.squares, start + i, square, left)
            direction = over_root(mean, square, step.epsilon)
        elif extras and rule.beta_1 > 0:
            velocity = load(rule.means, start + i) * rule.beta_1 + g
            store_first(rule.means, start + i, velocity, left)
            direction = g + velocity * rule.beta_1 if kind == layout.NESTEROV else velocity
        change = direction * rate + w * decay
        if extras and step.masks and len(rule.movable):
            change *= load(rule.movable, start + i)
        w -= change
        if extras and len(rule.lower):
            upper = load(rule.upper, start + i)
            w = maximum(where(w > upper, upper, w), load(rule.lower, start + i))
        store_first(values, i, w, left)
