"""The model file, in the format of `neurolet.storage`. Loading runs no code."""

from numbers import Real
from typing import Any

import neurolet
from neurolet import checks
from neurolet.files import PathLike
from neurolet.io.kinds import Spelling
from neurolet.storage import read_data, write_data

KINDS = ("Network", "NetClassifier", "NetRegressor")
_SYMPTOMS = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)


def save(model: Any, path: PathLike) -> None:
    """Write a `Network` or a fitted estimator. If writing fails, an older file stays whole."""
    kind = next((base.__name__ for base in type(model).__mro__ if base.__name__ in KINDS), None)
    if kind is None:
        raise TypeError(
            f"save takes a {', '.join(KINDS)} and then a path, not {type(model).__name__}"
        )
    write_data(kind, model.to_data(), path)


def load(path: PathLike) -> Any:
    """Read what `save` wrote."""
    kind, data = read_data(path)
    if kind not in KINDS:
        raise ValueError(f"{path} holds a {kind!r}, not a model")
    try:
        model = getattr(neurolet, kind).from_data(data)
        if kind == "Network":
            _check_training_state(model)
        else:
            _check_records(model)
    except _SYMPTOMS as error:
        cause = error if isinstance(error, ValueError) else repr(error)
        raise ValueError(f"{path} is inconsistent: {cause}") from error
    return model


def _check_records(model: Any) -> None:
    """The parts that prediction does not read, so that nothing fails long after loading."""
    for net in model.networks_:
        _check_training_state(net)
    for history in model.histories_:
        if not all(_list_of(Real, losses) for losses in (history.loss, history.validation_loss)):
            raise ValueError("a history's losses are not a list of numbers")
        if history.best_epoch is not None:
            checks.whole("the best epoch", history.best_epoch, 0)
    noted = model.metadata_.get("file", {})
    if not all(_list_of(str, noted.get(key, [])) for key in ("columns", "targets")) or not all(
        _list_of(str, list(Spelling(*one).missing)) for one in noted.get("spellings", {}).values()
    ):
        raise ValueError("the notes on the training file are not lists of names")


def _check_training_state(net: Any) -> None:
    state = net.training_state
    shape = net.parameters.shape
    for name in state.keys() & {"seed", "epoch", "horizon", "steps"}:
        if checks.whole(f"the training state's {name}", state[name], 0) >= 2**63:
            raise ValueError(f"the training state's {name} is too large")
    for name, wanted in {"means": shape, "squares": shape, "clock": (4,)}.items():
        if name in state and checks.finite(name, state[name], float).shape != wanted:
            raise ValueError(f"the training state's {name} should have shape {wanted}")
    if "steps" in state and not isinstance(state["floor"], bool):
        raise ValueError("the training state's floor is not true or false")


def _list_of(kind: type, values: Any) -> bool:
    return isinstance(values, list) and all(isinstance(value, kind) for value in values)
