"""Each loss and its derivative by the network's outputs."""

from numpy import ndarray

from neurolet.kernels import layout
from neurolet.kernels.activations import softmax
from neurolet.kernels.compiler import inlined
from neurolet.kernels.functions import clip, exp, log, maximum
from neurolet.kernels.inputs import ROWS_AHEAD
from neurolet.kernels.layout import Goal, Scratch
from neurolet.kernels.tiles import prefetch
from neurolet.kernels.vectors import (
    Vector,
    after,
    lanes,
    load,
    load_first,
    spread,
    store,
    store_first,
    total,
    where,
)

# A deviance goes on as a straight line once a mean is off by this logarithm, so that one wild row
# cannot overflow the gradient.
FURTHEST_LOG = 12.0


@inlined
def works_on_sums(loss: int) -> bool:
    """These losses apply the output's activation themselves, which is stable at any sum."""
    return loss >= layout.BINARY


@inlined
def read_targets(goal: Goal, order: ndarray, n_rows: int, stride: int, scratch: Scratch) -> None:
    """Lay out a block's targets like its units. Spare lanes get no weight."""
    for r in range(stride):
        row = order[min(r, n_rows - 1)]
        prefetch(goal.targets, order[min(r + ROWS_AHEAD, len(order) - 1)] * goal.n_targets)
        scratch.weights[r] = 0 if r >= n_rows else goal.weights[row] if len(goal.weights) else 1
        for j in range(goal.n_targets):
            scratch.targets[j * stride + r] = goal.targets[row * goal.n_targets + j]


@inlined
def _compare(loss: int, y: Vector, target: Vector, parameter: float) -> tuple[Vector, Vector]:
    """One output's loss, and its derivative by `y`."""
    error = y - target
    if loss == layout.SQUARED:
        return error * error, error + error
    if loss == layout.BINARY:
        small = exp(-abs(y))
        probability = where(y < 0, small, 1) / (1 + small)
        return where(y < 0, 0, y) - y * target + log(1 + small), probability - target
    if loss == layout.ABSOLUTE:
        return abs(error), (error > 0) - (error < 0)
    if loss == layout.HUBER:
        slope = clip(error, parameter)
        return slope * (error - 0.5 * slope), slope
    if loss == layout.QUANTILE:
        slope = (error > 0) * (1 - parameter) - (error < 0) * parameter
        return slope * error, slope
    if loss == layout.POISSON or loss == layout.TWEEDIE:
        return _half_deviance(y, target, parameter)
    if loss == layout.SQUARED_LOG:
        mean = exp(y)
        error = log(mean + parameter) - log(target + parameter)
        return error * error, (error + error) * (mean / (mean + parameter))
    return error * 0, target


@inlined
def _half_deviance(y: Vector, target: Vector, power: float) -> tuple[Vector, Vector]:
    """Tweedie's, from Poisson's at power 1 to the gamma's at 2, of the mean exp(y)."""
    log_target = log(where(target > 0, target, 1))
    highest = maximum(log_target, y * 0) + FURTHEST_LOG
    lowest = where(target > 0, log_target - FURTHEST_LOG, y)
    near = where(y > highest, highest, y)
    if power == 1:
        slope = exp(near) - target
        loss = slope + target * (log_target - near)
    else:
        near = maximum(near, lowest)
        ratio = target * exp(near * (1 - power))
        if power == 2:
            slope = 1 - ratio
            loss = near - log_target - slope
        else:
            mean = exp(near * (2 - power))
            best = where(target > 0, exp(log_target * (2 - power)), 0)
            slope = mean - ratio
            loss = (mean - best) * (1 / (2 - power)) + (best - ratio) * (1 / (1 - power))
    return loss + slope * (y - near), slope


@inlined
def measure(
    goal: Goal,
    outputs: ndarray,
    errors: ndarray,
    n_outputs: int,
    stride: int,
    share: float,
    scratch: Scratch,
) -> float:
    """Sum a block's loss, and write `share` × ∂loss/∂output into `errors`."""
    losses = spread(outputs, 0)
    for r in range(0, stride, lanes(outputs)):
        weight = load_first(scratch.weights, r, stride)
        if goal.loss == layout.MULTICLASS:
            largest, log_sum = softmax(after(errors, r), after(outputs, r), n_outputs, stride)
            for j in range(n_outputs):
                i = j * stride + r
                if goal.n_targets == 1:
                    target = load_first(scratch.targets, r, stride) == j
                else:
                    target = load_first(scratch.targets, i, stride)
                losses += weight * target * (largest - load_first(outputs, i, stride) + log_sum)
                store_first(errors, i, (load(errors, i) - target) * weight * share, stride)
        else:
            if n_outputs > 1:
                weight = weight / n_outputs
            for j in range(n_outputs):
                i = j * stride + r
                output = load(outputs, i)
                target = load_first(scratch.targets, i, stride)
                loss, slope = _compare(goal.loss, output, target, goal.loss_parameter)
                losses += where(weight > 0, weight * loss, 0)
                store(errors, i, slope * (weight * share))
    return total(losses)
