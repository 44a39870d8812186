"""Learning from one batch after another, with no end in sight."""

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from neurolet import checks
from neurolet.encoding.encoder import Encoder, Summary
from neurolet.estimators import preparation
from neurolet.estimators.course import STEPS_IN_A_TURN, take_turns
from neurolet.estimators.folds import NEVER
from neurolet.estimators.member import Member, new_member
from neurolet.estimators.plain import is_plain, one_more_epoch, plain_recipe
from neurolet.estimators.predictor import Predictor
from neurolet.estimators.problem import Problem, Trained
from neurolet.estimators.recipe import Recipe, choose_recipe
from neurolet.estimators.targets import Classes, Target
from neurolet.network.examples import Examples
from neurolet.network.inputs import Inputs
from neurolet.parallel import count_threads
from neurolet.training.history import History

if TYPE_CHECKING:
    from neurolet.estimators.base import NetEstimator

EXPECTED_ROWS = 10_000  # the size of table whose recipe is followed
BATCH_SIZE = 64
# The rate, as a share of the recipe's peak, falls as 1 / √steps down to a floor.
FIRST_RATE = 0.5
LEAST_RATE = 0.03
SETTLING_STEPS = 20
WARM_UP_STEPS = 10
MOST_HISTORY = 10_000  # calls whose losses are remembered


def learn_batch(model: "NetEstimator", X: Any, y: Any, classes: Any, sample_weight: Any) -> None:
    """One pass over the batch. If anything is wrong with it, the model stays as it was."""
    settings = model.get_params(deep=False)
    fitted = hasattr(model, "predictor_")
    if isinstance(settings.get("class_weight"), str):
        raise ValueError("one batch cannot show what 'balanced' means: give class_weight as a dict")
    target = model.target_ if fitted else _first_target(model, y, classes)
    if fitted and classes is not None and not _same_classes(target, classes):
        raise ValueError(f"classes={classes!r} differs from the model's, {model.classes_.tolist()}")
    recipe = _recipe(settings, target)
    encoder = model.encoder_ if fitted else _first_encoder(X, settings, recipe)
    dtype = model.networks_[0].dtype if fitted else recipe.dtype
    try:
        inputs = Inputs(*encoder.transform(X, dtype))
    except ValueError as error:
        raise model._naming_me(error) from None
    n_rows = len(inputs.dense)
    random = checks.generator(model.random_state)
    targets = preparation.encode_targets(target, y, n_rows)
    weights = _weights(model, target, targets, sample_weight)
    problem = Problem(encoder, target, inputs, targets, weights, np.full(n_rows, NEVER))

    if is_plain(settings):
        networks = model.networks_ if fitted else []
        seed = int(random.integers(2**53))
        _keep(model, problem, one_more_epoch(problem, recipe, settings, networks, seed), fitted)
        return
    if fitted:
        members = [_resumed(net, recipe, random) for net in model.networks_]
    else:
        seed = int(random.integers(2**53))
        members = [new_member(problem, recipe, seed, i, 1) for i in range(recipe.n_networks)]
        for member in members:
            member.net.training_state.update(steps=0, floor=False)
    examples = problem.examples(members[0].net)
    n_threads = count_threads(model.n_jobs) if n_rows > recipe.batch_size else 1
    take_turns([_lesson(member, examples) for member in members], n_threads, lambda: None)
    trained = Trained([member.net for member in members], [member.history for member in members])
    _keep(model, problem, trained, fitted)


def _recipe(settings: dict[str, Any], target: Target) -> Recipe:
    if is_plain(settings):
        return plain_recipe(settings, EXPECTED_ROWS)
    recipe = choose_recipe(settings, EXPECTED_ROWS, target)
    return replace(
        recipe, dropout=settings["dropout"] or 0.0, batch_size=settings["batch_size"] or BATCH_SIZE
    )


def rate_at(steps: np.ndarray, at_floor: bool) -> np.ndarray:
    falling = 0 if at_floor else FIRST_RATE / np.sqrt(1 + steps / SETTLING_STEPS)
    return np.minimum(1, steps / WARM_UP_STEPS) * np.maximum(falling, LEAST_RATE)


def _lesson(member: Member, examples: Examples) -> Any:
    state = member.net.training_state
    descent = member.descent
    order = descent.shuffled(np.arange(examples.n_rows), state["steps"])
    turn = STEPS_IN_A_TURN * descent.batch_size
    descent.decay_schedule = None
    for start in range(0, len(order), turn):
        part = order[start : start + turn]
        done = state["steps"]
        n_steps = -(-len(part) // descent.batch_size)
        rates = rate_at(done + 1.0 + np.arange(n_steps), state["floor"])
        descent.schedule = lambda progress, rates=rates: rates  # type: ignore[misc]
        member.learn(examples, part, 1.0)
        state["steps"] = done + n_steps
        yield
    member.end_epoch(examples, order[:0])


def _resumed(net: Any, recipe: Recipe, random: np.random.Generator) -> Member:
    """A network that `fit` trained has no optimizer's state, and goes on at the least rate."""
    net = net.copy()
    seed = int(random.integers(2**53))
    if "steps" not in net.training_state:
        net.training_state = {"seed": seed, "steps": 0, "floor": True}
    for name in ("seed", "steps"):
        checks.whole(f"the training state's {name}", net.training_state.get(name), 0)
    return Member(net, recipe)


def _keep(model: "NetEstimator", problem: Problem, trained: Trained, fitted: bool) -> None:
    networks = trained.networks
    n = len(trained.networks)
    mixing, metadata = (model.mixing_, model.metadata_) if fitted else (np.full(n, 1 / n), {})
    earlier = model.histories_ if fitted and len(model.histories_) == n else [History()] * n
    histories = [
        replace(old, loss=old.loss[1 - MOST_HISTORY :] + new.loss)
        for old, new in zip(earlier, trained.histories, strict=True)
    ]
    model._adopt(Predictor(problem.encoder, networks, mixing), problem.target, histories)
    model.metadata_ = metadata


def _first_target(model: "NetEstimator", y: Any, classes: Any) -> Target:
    if model.target_kind is not Classes or np.shape(y)[1:] not in ((), (1,)):
        return model._fit_target(y, None)
    if classes is None:
        raise ValueError("the first call of partial_fit needs classes=, every class that may come")
    return Classes.fit(classes)


def _same_classes(target: Any, classes: Any) -> bool:
    return target.multilabel or set(np.asarray(classes).tolist()) == set(target.labels.tolist())


def _first_encoder(X: Any, settings: dict[str, Any], recipe: Recipe) -> Encoder:
    summary = Summary.of(X, settings["categorical_features"])
    encoder = preparation.fit_encoder(summary, recipe, settings, squash=not is_plain(settings))
    if idle := [c.name for c in encoder.columns if c.reason in ("constant", "empty")]:
        warnings.warn(
            f"{len(idle)} column(s), such as {idle[0]!r}, do not vary in the first batch and are "
            "left out for good; start with a larger, shuffled batch if they matter",
            preparation.DataWarning,
            5,
        )
    return encoder


def _weights(model: Any, target: Target, targets: np.ndarray, given: Any) -> np.ndarray | None:
    weights = None if given is None else checks.sample_weights(given, len(targets))
    return model._weigh_rows(target, targets, weights)
