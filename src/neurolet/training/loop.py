"""`train`: any network, by any rule."""

import copy
from collections.abc import Callable

from numpy.typing import ArrayLike

from neurolet import checks
from neurolet.network.base import Index
from neurolet.network.engine import Engine
from neurolet.network.examples import Examples
from neurolet.network.inputs import Features
from neurolet.network.losses import CustomLoss, LossLike
from neurolet.network.network import Network
from neurolet.network.recording import Recording
from neurolet.training.convergence import MIN_EPOCHS, Convergence
from neurolet.training.descent import BatchRule
from neurolet.training.divergence import check_progress, check_reach
from neurolet.training.history import History
from neurolet.training.optimizers import choose_optimizer
from neurolet.training.penalties import Penalty, choose_penalty
from neurolet.training.run import Optimizer, State, TrainingRun
from neurolet.training.schedules import Schedule, choose_schedule


def train(
    net: Network,
    X: Features,
    y: ArrayLike,
    *,
    loss: LossLike = None,
    optimizer: str | Optimizer = "adam",
    epochs: int | None = None,
    batch_size: int | None = None,
    shuffle: bool = True,
    sample_weight: ArrayLike | None = None,
    schedule: str | Schedule | None = None,
    penalty: str | Penalty | None = None,
    dropout: float = 0.0,
    input_noise: float = 0.0,
    frozen: Index | None = None,
    validation: tuple | None = None,
    patience: int | None = None,
    callback: Callable[[History], bool | None] | None = None,
    resume: bool = False,
    horizon: int | None = None,
    record: bool = False,
    n_jobs: int | None = None,
    random_state: checks.RandomState = None,
) -> History:
    """Train a network in place. There is no preprocessing, decay or schedule unless asked.

    Args:
        net: The network, whose parameters are changed.
        X: (rows, inputs), dense or sparse, or `Inputs`.
        y: (rows, outputs), or (rows,) for one output or for a softmax's class numbers.
        loss: By default cross-entropy for sigmoid and softmax outputs, Poisson for exp, and squared
            error for the rest. A function of (outputs, targets) must return the losses and their
            derivatives by the outputs, both (rows, outputs).
        optimizer: A rule's name, or an object such as `SGD(0.1)`.
        epochs: The most passes over the rows. By default, training goes on until it has converged,
            and restarts ReLU units that have died; with a schedule it lasts 100.
        batch_size: 32 by default; 1 is pattern by pattern, and the number of rows is full batch.
        shuffle: Take the rows in a new order in each epoch.
        sample_weight: (rows,).
        schedule: A name, or a function from progress (an array in 0 to 1) to multiples of the rate.
        penalty: A `Penalty`, or the name of its kind.
        dropout: The share of hidden outputs that are silenced in each row.
        input_noise: The standard deviation of noise added to the inputs.
        frozen: An index into `net.parameters` of those that must not change.
        validation: (X, y) or (X, y, sample_weight), scored after each epoch.
        patience: Stop after this many epochs without a better validation loss, and keep the best.
        callback: Called with the history after each epoch; returning True stops training.
        resume: Go on from `net.training_state`, as if there had been no break.
        horizon: The epoch at which the schedule ends, if the run is to be done in several calls.
        record: Keep snapshots in `net.recording`, for `write_replay`.
        n_jobs: The most threads to use. The result does not depend on it.
        random_state: Seeds the order of rows, dropout and noise.

    Returns:
        The loss in each epoch.

    Raises:
        DivergenceError: Training blew up. The network is put back as it was.
    """
    if not isinstance(net, Network):
        raise TypeError(f"train takes a Network, not {type(net).__name__}")
    optimizer = choose_optimizer(optimizer)
    schedule = choose_schedule(schedule)
    anneals = schedule is not None or getattr(optimizer, "temperature", 0) > 0
    open_ended = epochs is None and not anneals
    epochs = checks.whole("epochs", MIN_EPOCHS if epochs is None else epochs, 0)
    if net.directions is not None and not isinstance(optimizer, BatchRule):
        raise ValueError("only 'adam' and 'sgd' can keep a network monotonic")
    examples = Examples(net, X, y, loss, sample_weight)
    if not isinstance(examples.loss, CustomLoss):
        check_reach(net, examples)
    elif dropout or input_noise:
        raise ValueError("a loss of your own cannot be used with dropout or input_noise")
    held_out = None if validation is None else examples.like(net, *validation)
    if patience is not None and checks.whole("patience", patience) and held_out is None:
        raise ValueError("patience needs validation=(X, y)")
    movable = net.mask.copy()
    if frozen is not None:
        movable[frozen] = False
    state = _starting_state(net, optimizer, resume, epochs, horizon, random_state)
    history = History()
    validator = Engine(net) if held_out else None
    initial = net.parameters.copy()
    best = initial.copy() if patience else initial

    recording = Recording("epoch", examples.loss)
    if record and resume and net.recording and net.recording.unit == "epoch":
        recording = copy.copy(net.recording)
    if record and not recording:
        recording.add(net, state["epoch"])

    def end_epoch(epoch_loss: float) -> bool:
        state["epoch"] += 1
        validation_loss = validator.loss(held_out) if validator and held_out else None
        if history.record(epoch_loss, validation_loss) and patience:
            best[:] = net.parameters
        check_progress(net, history.loss)
        if record and recording.is_due(state["epoch"]):
            recording.add(net, state["epoch"])
        told_to_stop = bool(callback and callback(history))
        at_end = len(history.loss) >= epochs and not open_ended
        return told_to_stop or at_end or history.epochs_since_best == patience

    run = TrainingRun(
        net,
        examples,
        state,
        end_epoch,
        movable,
        batch_size=None if batch_size is None else checks.whole("batch_size", batch_size),
        shuffle=shuffle,
        schedule=schedule,
        penalty=choose_penalty(penalty),
        dropout=checks.number("dropout", dropout, below=1),
        input_noise=checks.number("input_noise", input_noise),
        n_jobs=n_jobs,
    )
    earlier_state = net.training_state
    net.training_state = state
    net.cut(~net.mask)
    try:
        if open_ended:
            Convergence(run, optimizer).fit()
        elif epochs:
            optimizer.fit(run)
    except ValueError:
        net.parameters[:] = initial
        net.training_state = earlier_state
        raise
    if patience and history.best_epoch is not None:
        net.parameters[:] = best
    if record and patience and history.epochs_since_best:
        best_epoch = state["epoch"] - history.epochs_since_best
        recording.add(net, state["epoch"], f"back to epoch {best_epoch:,}, the best on validation")
    elif record and recording[-1].step < state["epoch"]:
        recording.add(net, state["epoch"])
    net.recording = recording if record else None
    return history


def _starting_state(
    net: Network,
    optimizer: Optimizer,
    resume: bool,
    epochs: int,
    horizon: int | None,
    random_state: checks.RandomState,
) -> State:
    rule = type(optimizer).__name__
    state = copy.deepcopy(net.training_state) if resume else {}
    if not state:
        seed = int(checks.generator(random_state).integers(2**53))
        state = {"rule": rule, "seed": seed, "epoch": 0}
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
