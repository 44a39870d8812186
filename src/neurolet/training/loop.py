"""`train`: any network, by any rule."""

import copy
from collections.abc import Callable
from typing import Any

from neurolet import checks
from neurolet.network.engine import Engine
from neurolet.network.examples import Examples
from neurolet.network.losses import Loss
from neurolet.network.network import Network
from neurolet.training.divergence import check_progress
from neurolet.training.history import History
from neurolet.training.optimizers import choose_optimizer
from neurolet.training.penalties import Penalty
from neurolet.training.run import Optimizer, Run
from neurolet.training.schedules import Schedule, choose_schedule


def train(
    net: Network,
    X: Any,
    y: Any,
    *,
    loss: str | Loss | None = None,
    optimizer: str | Optimizer = "adam",
    epochs: int = 100,
    batch_size: int | None = None,
    shuffle: bool = True,
    sample_weight: Any = None,
    schedule: str | Schedule | None = None,
    penalty: str | Penalty | None = None,
    dropout: float = 0.0,
    input_noise: float = 0.0,
    frozen: Any = None,
    validation: tuple[Any, ...] | None = None,
    patience: int | None = None,
    callback: Callable[[History], bool | None] | None = None,
    resume: bool = False,
    horizon: int | None = None,
    n_jobs: int | None = None,
    random_state: checks.RandomState = None,
) -> History:
    """Train `net` in place. There is no preprocessing, decay, schedule or stopping unless asked.

    loss: by default cross-entropy for sigmoid and softmax outputs, Poisson for exp, else squared.
    batch_size: 32 by default; 1 is pattern by pattern, and the number of rows is full batch.
    schedule: a name, or a function from progress (an array in 0 to 1) to multiples of the rate.
    frozen: an index into `net.parameters` of those that must not change.
    validation: (X, y) or (X, y, sample_weight), scored after each epoch.
    patience: stop after this many epochs without a better validation loss, and keep the best.
    callback: called with the history after each epoch; returning True stops training.
    resume: go on for `epochs` more from `net.training_state`, as if there had been no break.
    horizon: the epoch at which the schedule ends, if the run is to be done in several calls.

    If training diverges, the network is put back as it was and `DivergenceError` is raised.
    """
    if not isinstance(net, Network):
        raise TypeError(f"train takes a Network, not {type(net).__name__}")
    optimizer = choose_optimizer(optimizer)
    epochs = checks.whole("epochs", epochs, 0)
    examples = Examples(net, X, y, loss, sample_weight)
    held_out = None if validation is None else _held_out(net, loss, *validation)
    if patience is not None and checks.whole("patience", patience) and held_out is None:
        raise ValueError("patience needs validation=(X, y)")
    movable = net.mask.copy()
    if frozen is not None:
        movable[frozen] = False
    state = _starting_state(net, optimizer, resume, epochs, horizon, random_state)
    history = History()
    judge = Engine(net) if held_out else None
    initial = net.parameters.copy()
    best = initial.copy() if patience else initial

    def end_epoch(epoch_loss: float) -> bool:
        state["epoch"] += 1
        if (
            history.record(epoch_loss, judge.loss(held_out) if judge and held_out else None)
            and patience
        ):
            best[:] = net.parameters
        check_progress(net, history.loss)
        told_to_stop = bool(callback and callback(history))
        return told_to_stop or len(history.loss) >= epochs or history.epochs_since_best == patience

    run = Run(
        net,
        examples,
        state,
        end_epoch,
        movable,
        batch_size=None if batch_size is None else checks.whole("batch_size", batch_size),
        shuffle=shuffle,
        schedule=choose_schedule(schedule),
        penalty=penalty if penalty is None or isinstance(penalty, Penalty) else Penalty(penalty),
        dropout=checks.number("dropout", dropout, below=1),
        input_noise=checks.number("input_noise", input_noise),
        n_jobs=n_jobs,
    )
    earlier_state = net.training_state
    net.training_state = state
    net.cut(~net.mask)
    try:
        if epochs:
            optimizer.fit(run)
    except ValueError:
        net.parameters[:] = initial
        net.training_state = earlier_state
        raise
    if patience and history.best_epoch is not None:
        net.parameters[:] = best
    return history


def _held_out(net: Network, loss: Any, X: Any, y: Any, sample_weight: Any = None) -> Examples:
    return Examples(net, X, y, loss, sample_weight)


def _starting_state(
    net: Network,
    optimizer: Optimizer,
    resume: bool,
    epochs: int,
    horizon: int | None,
    random_state: checks.RandomState,
) -> dict[str, Any]:
    rule = type(optimizer).__name__
    state = copy.deepcopy(net.training_state) if resume else {}
    if not state:
        state = {
            "rule": rule,
            "seed": int(checks.generator(random_state).integers(2**53)),
            "epoch": 0,
        }
    if state.get("rule") != rule:
        raise ValueError(
            f"cannot resume with {rule}: the network was last trained by {state.get('rule')}"
        )
    for name in ("seed", "epoch"):
        checks.whole(f"the training state's {name}", state.get(name), 0)
    if horizon is None:
        horizon = max(state.get("horizon", 1), state["epoch"] + epochs)
    state["horizon"] = checks.whole("horizon", horizon)
    return state
