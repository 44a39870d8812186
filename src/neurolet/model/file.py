"""The model file, in the format of `neurolet.storage`. Loading runs no code."""

from neurolet import checks
from neurolet.files import PathLike
from neurolet.forecasting.forecaster import FittedForecaster
from neurolet.model.fitted import FittedModel, fitted_model
from neurolet.model.migration import from_version_1
from neurolet.network.network import Network
from neurolet.storage import Contents, read_data, write_data

ESTIMATORS = {
    "classification": "NetClassifier",
    "regression": "NetRegressor",
    "detection": "NetDetector",
}
Model = FittedModel | FittedForecaster | Network
_SYMPTOMS = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)


def save(model: object, path: PathLike) -> None:
    """Write a model to a file that `load` reads.

    What is about to be written is first read back, and an older file stays whole unless all of
    this succeeds.

    Args:
        model: a fitted estimator, or a `Network`.
        path: the file to write, by convention NAME.nlet.
    """
    if isinstance(model, Network):
        kind = "Network"
        data = model.to_data()
    elif isinstance(forecaster := getattr(model, "model_", model), FittedForecaster):
        kind = "NetForecaster"
        data = forecaster.to_data()
    else:
        fitted = fitted_model(model, "save")
        kind = ESTIMATORS[fitted.head.task]
        data = fitted.to_data()
    write_data(kind, data, path, check=lambda contents: _model(contents, "the model"))


def read_model(path: PathLike) -> Model:
    return _model(read_data(path), path)


def _model(contents: Contents, name: PathLike) -> Model:
    kind, data, version = contents
    if kind not in ("Network", "NetForecaster", *ESTIMATORS.values()):
        raise ValueError(f"{name} holds a {kind!r}, not a model")
    try:
        if kind == "Network":
            return _with_sound_state(Network.from_data(data))
        if kind == "NetForecaster":
            return FittedForecaster.from_data(data)
        model = FittedModel.from_data(from_version_1(data) if version == 1 else data)
        for net in model.ensemble.networks:
            _with_sound_state(net)
        return model
    except _SYMPTOMS as error:
        cause = error if isinstance(error, ValueError) else repr(error)
        raise ValueError(f"{name} is inconsistent: {cause}") from error


def _with_sound_state(net: Network) -> Network:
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
    return net
