"""What the classifier and the regressor share."""

import time
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from itertools import zip_longest
from statistics import fmean
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from neurolet import checks, cluster
from neurolet.encoding.encoder import Encoder, Summary
from neurolet.estimators import preparation
from neurolet.estimators.calibration import calibrate
from neurolet.estimators.ensemble import Run, fit_ensemble, train_in_memory
from neurolet.estimators.explain.explaining import Explaining
from neurolet.estimators.explain.footprint import Footprint
from neurolet.estimators.explain.review import Review
from neurolet.estimators.inspection import LinearTerms
from neurolet.estimators.plain import fit_plain, is_plain, plain_recipe
from neurolet.estimators.predictor import Predictor
from neurolet.estimators.problem import HeldOut, Problem, Trained, held_out_outputs, take
from neurolet.estimators.progress import progress_bar
from neurolet.estimators.recipe import choose_recipe
from neurolet.estimators.scale.checkpoint import Checkpoint
from neurolet.estimators.scale.methods import FileFitting
from neurolet.estimators.settings import from_plain, to_plain
from neurolet.estimators.shrinking.report import Shrinkage
from neurolet.estimators.targets import Classes
from neurolet.files import PathLike
from neurolet.network.inputs import Inputs
from neurolet.network.network import Network
from neurolet.parallel import count_threads
from neurolet.training.history import History


@dataclass(kw_only=True, repr=False, eq=False)
class NetEstimator(Explaining, FileFitting, LinearTerms, BaseEstimator, ABC):
    """Parameters left at None are chosen from the table's size and task.

    hidden_layer_sizes, activation: the shape of each network; () is linear or logistic regression.
    solver: "adam" is the default recipe. Any other rule, by name or as an object, trains one plain
        network on standardised inputs.
    n_networks: the size of the ensemble.
    curves: whether each number also goes through a learned curve; by default, unless
        `hidden_layer_sizes` is given.
    quadratic: add the squares and products of the number columns as inputs.
    effort: "fast", "default" or "best".
    time_limit: seconds; the schedule is shortened so that it ends in time.
    max_iter: the most epochs.
    categorical_features: names, positions or a mask of number columns that hold codes.
    validation_fraction: the share of the rows that each network holds out; 0 for none.
    time_ordered: hold out the last rows instead of random ones.

    A fitted one is data: an encoder, networks, their mixing weights and a target's decoder.

    `folds_` says which network held out each training row (see `problem.held_out_by`).
    `held_out_` has the predictions for those rows; it holds training targets, so it is not saved.
    `review_` is what is saved in its place: counts and quantiles.
    """

    hidden_layer_sizes: Any = None
    activation: str | None = None
    solver: Any = "adam"
    n_networks: int | None = None
    curves: bool | None = None
    quadratic: bool = False
    effort: str = "default"
    time_limit: float | None = None
    max_iter: int | None = None
    batch_size: int | None = None
    learning_rate_init: float | None = None
    weight_decay: float | None = None
    dropout: float | None = None
    input_noise: float | None = None
    categorical_features: Any = None
    validation_fraction: float | None = None
    time_ordered: bool = False
    dtype: Any = None
    random_state: Any = None
    n_jobs: int | None = None
    verbose: bool = False

    target_kind: ClassVar[Any]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    @abstractmethod
    def _fit_target(self, y: Any, weights: np.ndarray | None) -> Any: ...

    def _weigh_rows(
        self, target: Any, targets: np.ndarray, weights: np.ndarray | None
    ) -> np.ndarray | None:
        return weights

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        validation: Any = None,
        checkpoint: PathLike | None = None,
    ) -> Self:
        """Learn from a table as it is: an array, a sparse matrix or any dataframe.

        Each network holds out a random fold to choose its epoch. With `groups`, rows that share a
        value stay in one fold; with `validation=(X, y)`, all networks are judged on that instead.
        `checkpoint` is a file from which the same call resumes, if this one is killed.
        """
        settings = self.get_params(deep=False)
        started = time.monotonic()
        deadline = started + preparation.time_limit(settings)
        plain = is_plain(settings)
        if plain and checkpoint is not None:
            raise ValueError("only the default solver, with hidden layers, keeps a checkpoint")
        kept = Checkpoint(checkpoint, settings)
        random = checks.generator(kept.random_state)
        n_threads = count_threads(self.n_jobs)
        summary = Summary.of(X, settings["categorical_features"])
        n_rows = summary.n_rows
        weights = None if sample_weight is None else checks.sample_weights(sample_weight, n_rows)
        target = self._fit_target(y, weights)
        targets = preparation.encode_targets(target, y, n_rows)

        recipe = (
            plain_recipe(settings, n_rows) if plain else choose_recipe(settings, n_rows, target)
        )
        encoder = preparation.fit_encoder(summary, recipe, settings, squash=not plain)
        parsed = encoder.parse(X)
        preparation.warn_of_leaks(encoder, parsed, target, targets)
        if validation is not None:
            parsed, targets, weights = preparation.append_validation(
                encoder, target, parsed, targets, weights, validation
            )
        folds = preparation.choose_folds(
            recipe, target, targets, len(targets) - n_rows, groups, settings["time_ordered"], random
        )
        inputs = Inputs(*encoder.encode(parsed, recipe.dtype))
        problem = Problem(
            encoder, target, inputs, targets, self._weigh_rows(target, targets, weights), folds
        )
        kept.match_problem(problem)

        seed = int(random.integers(2**53))
        with progress_bar("training", settings["verbose"]) as report:
            if plain:
                trained = fit_plain(problem, recipe, settings, seed, n_threads, deadline, report)
            else:
                run = Run(seed, n_threads, deadline, report, kept)
                trained = fit_ensemble(train_in_memory, problem, recipe, run)
        self._conclude(problem, trained, n_threads, folds[:n_rows])
        footprint = Footprint(n_rows).add(take(parsed, slice(n_rows)), targets[:n_rows])
        return self._summarise(parsed, targets, weights, footprint)

    def _conclude(
        self, problem: Problem, trained: Trained, n_threads: int, folds: np.ndarray | None = None
    ) -> Self:
        """What follows training. For a stream, `problem` is a sample and there are no `folds`."""
        networks = trained.networks
        held_out = held_out_outputs(problem, networks, n_threads)
        if isinstance(problem.target, Classes) and not is_plain(self.get_params(deep=False)):
            held_out = calibrate(networks, problem, held_out)
        predictor = Predictor(problem.encoder, networks, np.full(len(networks), 1 / len(networks)))
        return self._adopt(predictor, problem.target, trained.histories, folds, held_out)

    def _adopt(
        self,
        predictor: Predictor,
        target: Any,
        histories: list[History],
        folds: np.ndarray | None = None,
        held_out: HeldOut | None = None,
    ) -> Self:
        """Become fitted, all at once, so that a fit that fails leaves the earlier one whole."""
        if any(
            (net.sizes[-1], net.output) != (target.n_outputs, target.output)
            for net in predictor.networks
        ):
            raise ValueError("a network's outputs do not match the target")
        self.predictor_ = predictor
        self.target_ = target
        self.histories_ = histories
        self.folds_ = folds
        self.held_out_ = held_out
        self.review_ = Review()
        self.metadata_: dict[str, Any] = {}
        return self

    @property
    def _predictor(self) -> Predictor:
        if "predictor_" not in self.__dict__:
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet: call fit first")
        return self.predictor_

    def _raw(self, X: Any) -> np.ndarray:
        try:
            return self._predictor.raw(X, self.n_jobs)
        except ValueError as error:
            raise self._naming_me(error) from None

    def _naming_me(self, error: ValueError) -> ValueError:
        """scikit-learn's conventions have an error about X name the estimator."""
        error.args = (str(error).replace("the model is", f"{type(self).__name__} is"),)
        return error

    def predict(self, X: Any) -> np.ndarray:
        """One answer a row. X is as in `fit`, or a dict of values for a single row."""
        if cluster.is_dask_frame(X):
            return cluster.over_partitions(X, self, "predict")
        raw = self._raw(X)
        return self.target_.decode(raw)

    @property
    def encoder_(self) -> Encoder:
        return self._predictor.encoder

    @property
    def networks_(self) -> list[Network]:
        return self._predictor.networks

    @property
    def mixing_(self) -> np.ndarray:
        return self._predictor.mixing

    @property
    def n_parameters_(self) -> int:
        """Every learned number, embedding tables included."""
        return sum(net.n_parameters for net in self.networks_)

    @property
    def shrinkage_(self) -> Shrinkage:
        """Size and error before and after `shrink`."""
        if self._predictor and "shrinkage" not in self.metadata_:
            raise AttributeError("only a model that shrink returned has shrinkage_")
        return Shrinkage(**self.metadata_["shrinkage"])

    @property
    def n_features_in_(self) -> int:
        return self.encoder_.n_columns

    @property
    def feature_names_in_(self) -> np.ndarray:
        if not self.encoder_.named:
            raise AttributeError("the model was fitted on an array, whose columns have no names")
        return np.array([column.name for column in self.encoder_.columns], object)

    @property
    def left_out_(self) -> dict[str, str]:
        """Why each unused column is unused."""
        return preparation.left_out(self.encoder_)

    @property
    def n_iter_(self) -> int:
        return len(self.loss_curve_)

    @property
    def loss_curve_(self) -> list[float]:
        """The networks' mean training loss in each epoch; `histories_` has each one's."""
        return _mean_curve([history.loss for history in self.histories_])

    @property
    def validation_curve_(self) -> list[float]:
        return _mean_curve([history.validation_loss for history in self.histories_])

    def to_data(self) -> dict[str, Any]:
        """The fitted model as dicts, lists, numbers, text and arrays."""
        return {
            "encoder": self.encoder_.to_data(),
            "networks": [net.to_data() for net in self.networks_],
            "mixing": self.mixing_,
            "target": self.target_.to_data(),
            "settings": to_plain(self.get_params(deep=False)),
            "histories": [asdict(history) for history in self.histories_],
            "folds": self.folds_,
            "review": self.review_.to_data(),
            "metadata": self.metadata_,
        }

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        networks = [Network.from_data(net) for net in data["networks"]]
        model = cls(**from_plain(data["settings"]))._adopt(
            Predictor(Encoder.from_data(*data["encoder"]), networks, data["mixing"]),
            cls.target_kind.from_data(data["target"]),
            [History(**history) for history in data["histories"]],
            None if data["folds"] is None else np.asarray(data["folds"], np.int16).ravel(),
        )
        model.review_ = Review.from_data(data["review"], model.encoder_, model.target_)
        model.metadata_ = dict(data["metadata"])
        return model


def _mean_curve(curves: list[list[float]]) -> list[float]:
    epochs = zip_longest(*curves)
    return [fmean(loss for loss in losses if loss is not None) for losses in epochs]
