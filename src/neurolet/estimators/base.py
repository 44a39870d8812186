"""What the classifier and the regressor share."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from inspect import cleandoc
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from neurolet import checks
from neurolet.estimators.holder import ModelHolder
from neurolet.explain import assessment, contributions, importance, ranges
from neurolet.explain.coefficients import coefficients
from neurolet.explain.contributions import Contributions
from neurolet.explain.equations import equations
from neurolet.explain.importance import Effect
from neurolet.explain.words import by_word
from neurolet.files import PathLike
from neurolet.fitting.classical import named_rule
from neurolet.fitting.dataset import TableDataset
from neurolet.fitting.fit import fit
from neurolet.fitting.incremental import able_to_learn
from neurolet.fitting.parameters import check_parameters, is_classical, resolve
from neurolet.heads.head import Head
from neurolet.model.config import Config
from neurolet.model.diagnostics import Diagnostics
from neurolet.model.ensemble import Ensemble
from neurolet.model.rows import HeldOut
from neurolet.model.shrinkage import Shrinkage
from neurolet.training.history import History, mean_curve
from neurolet.training.perceptron import Perceptron
from neurolet.training.run import Optimizer

if TYPE_CHECKING:
    from neurolet.io.roles import ColumnKey, ColumnKeys
    from neurolet.io.streaming import Paths

SHARED_ARGS = """\
    hidden_layer_sizes: The units in each hidden layer; `()` is linear or logistic regression or,
        with `curves`, an additive model.
    activation: The hidden units, such as "relu" or "tanh"; by default "gained_silu".
    solver: "adam" is the default recipe. Any other rule, by name ("sgd", "rprop", "lbfgs",
        "lm"...) or as an object, trains one plain network on standardised inputs.
    n_networks: The size of the ensemble.
    curves: Whether each number also goes through a learned piecewise-linear curve; by default,
        unless `hidden_layer_sizes` is given.
    quadratic: Whether to add the squares and products of the numbers as inputs.
    effort: "fast", "default" or "best".
    time_limit: Seconds. The schedule is shortened so that it ends in time.
    max_iter: The most epochs.
    batch_size: The rows in a step.
    learning_rate_init: The peak learning rate.
    weight_decay: AdamW's decay or, under another solver, the strength of an L2 penalty.
    dropout: The share of hidden units dropped in each step.
    input_noise: The deviation of the noise added to the encoded inputs.
    categorical_features: Names, positions or a mask of the number columns that hold codes.
    monotonic_cst: 1 where the prediction (or the second class's probability) must never fall as a
        column rises, and -1 where it must never rise: a dict by column, or a list with zeros.
    validation_fraction: The share of the rows that each network holds out; 0 for none.
    time_ordered: Whether to validate on the latest rows: by the table's one date column if it has
        one, and otherwise by position. The model still learns from all rows.
    time_column: The name or position of the column that says which rows are the latest.
    dtype: "float32" or "float64".
    random_state: A seed. The same one gives the same model at any `n_jobs`.
    n_jobs: Threads; by default every core allowed.
    verbose: Whether to show a progress bar.
"""


@dataclass(kw_only=True, repr=False, eq=False)
class NetEstimator(ModelHolder):
    """The parameters and methods of learning from a target."""

    hidden_layer_sizes: int | Sequence[int] | None = None
    activation: str | None = None
    solver: str | Optimizer = "adam"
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
    categorical_features: ArrayLike | None = None
    monotonic_cst: dict | ArrayLike | None = None
    validation_fraction: float | None = None
    time_ordered: bool = False
    time_column: str | int | None = None
    dtype: DTypeLike | None = None
    random_state: checks.RandomState = None
    n_jobs: int | None = None
    verbose: bool = False

    _head_type: ClassVar[type[Head]]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if cls.__doc__:  # from Python 3.13 it has lost its indentation
            cls.__doc__ = cleandoc(cls.__doc__).replace("    {shared}\n", SHARED_ARGS)

    def fit(
        self,
        X: object,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        validation: tuple | None = None,
        checkpoint: PathLike | None = None,
    ) -> Self:
        """Learn afresh. A fit that fails or is interrupted leaves the earlier model whole.

        Args:
            X: (rows, columns): an array, a sparse matrix, a dict of columns or any dataframe.
            y: (rows,), or (rows, targets).
            sample_weight: (rows,) weights of 0 or more.
            groups: (rows,) values. Rows that share one are held out together.
            validation: (X, y) or (X, y, sample_weight) to validate on, in place of folds of X.
            checkpoint: A file from which the same call resumes, if this one is killed.

        Returns:
            This estimator.
        """
        parameters = self.get_params(deep=False)
        check_parameters(parameters)  # before a long table is read
        head = self._head_type
        dataset = TableDataset(X, y, head, parameters, sample_weight, groups, validation)
        config = resolve(parameters, dataset.head, dataset.summary.n_rows, dataset.split)
        self._model = fit(dataset, config, checkpoint).model
        return self

    def fit_files(
        self,
        paths: "Paths",
        target: "ColumnKeys",
        *,
        drop: "ColumnKeys" = (),
        weight: "ColumnKey | None" = None,
        groups: "ColumnKey | None" = None,
        checkpoint: PathLike | None = None,
        **reading: Any,
    ) -> Self:
        """Learn afresh from files, in bounded memory. Rows with no target are skipped.

        Args:
            paths: A file, a folder, a glob or a list of them.
            target: The column or columns to predict, by name or by number from 0.
            drop: Columns to leave out.
            weight: A column of row weights.
            groups: A column. Rows that share its value are held out together.
            checkpoint: A file from which the same call resumes, if this one is killed.
            **reading: Options of `read_table`.

        Returns:
            This estimator.
        """
        from neurolet.fitting.files import fit_table_files
        from neurolet.io.streaming import TableFiles

        files = TableFiles(paths, **reading)
        columns = {"target": target, "drop": drop, "weight": weight, "groups": groups}
        parameters = self.get_params(deep=False)
        fitted = fit_table_files(files, columns, self._head_type, parameters, checkpoint, True)
        self._model = fitted.model
        return self

    def _learns_by_batches(self) -> bool:
        with suppress(ValueError, TypeError):  # a bad parameter is for the call to report
            chosen = check_parameters(self.get_params(deep=False))
            if is_classical(chosen) and isinstance(named_rule(chosen), Perceptron | None):
                raise AttributeError("partial_fit needs a gradient rule, such as solver='sgd'")
        return True

    def _partial_fit(
        self, X: object, y: ArrayLike, sample_weight: ArrayLike | None, head: Head | None = None
    ) -> Self:
        parameters = self.get_params(deep=False)
        if start := vars(self).get("_model"):
            start = able_to_learn(start, y, sample_weight)
        head_or_type = start.head if start else head or self._head_type
        dataset = TableDataset(X, y, head_or_type, parameters, sample_weight, incremental=True)
        given = parameters | {"dtype": start.ensemble.dtype} if start else parameters
        try:
            model = fit(
                dataset, resolve(given, dataset.head, 0, incremental=True), None, start
            ).model
        except ValueError as error:
            raise self._naming_me(error) from None
        self._model = (
            replace(model, schema=start.schema, metadata=start.metadata) if start else model
        )
        return self

    def assess(self, X: object, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Base intervals, thresholds and held-out scores on rows that are new to the model.

        Args:
            X: (rows, columns).
            y: Their true answers.
            sample_weight: (rows,) weights.

        Returns:
            This estimator.
        """
        self._model = assessment.assess(self.model_, X, y, sample_weight)
        return self

    def importance(
        self, X: object = None, y: ArrayLike | None = None, *, n_rows: int | None = None
    ) -> dict[str, float]:
        """Permutation importance.

        Args:
            X: Rows to shuffle; by default, drawn from each training column's distribution.
            y: Their true answers; by default, the model's own predictions.
            n_rows: How many rows to shuffle; by default 16 to 4,096, fewer for a wide table.

        Returns:
            Each column's rise in loss when it is shuffled, largest first.
        """
        return importance.importance(self.model_, X, y, n_rows)

    def effect(self, column: str | int, X: object = None) -> Effect:
        """Partial dependence: the mean answer if every row had each of some values in a column.

        Args:
            column: A name or a position.
            X: Rows to average over; by default, drawn from each training column's distribution.

        Returns:
            Up to 24 `values`, and the `answers` (values, outputs).
        """
        return importance.effect(self.model_, column, X)

    def contributions(
        self,
        X: object,
        *,
        baseline: object = None,
        output: object = None,
        log_odds: bool = False,
        n_orders: int = 8,
        words: bool = False,
    ) -> Contributions:
        """Shapley values: each column's part in the distance from a baseline to a prediction.

        Args:
            X: (rows, columns).
            baseline: A row, or several to average over; by default `typical_row()`.
            output: A target's number, or a class: by default the second of two, else the likeliest.
            log_odds: Explain a class's log-odds (with over two classes, its log probability).
            n_orders: How many orders of the columns to average. More is nearer Shapley's value.
            words: Pass each text's part on to its words, as further columns "name: word" of a
                sparse `values`.

        Returns:
            `values` (rows, columns), `baseline` (rows,), the `columns`' names, and each row's
            `output`. `baseline + values.sum(axis=1)` is the prediction.
        """
        found = contributions.contributions(self.model_, X, baseline, output, log_odds, n_orders)
        return by_word(self.model_, X, found, log_odds, n_orders) if words else found

    def equations(self, digits: int = 7) -> str:
        """Write out a model of up to 1,000 parameters, in the columns' and the target's own units.

        Args:
            digits: Significant digits in each number.

        Returns:
            One equation a line. The last give `y`: the prediction, or the probabilities.
        """
        return equations(self._fitted, digits)

    def typical_row(self) -> dict[str, object]:
        """The row that contributions are measured from.

        Returns:
            Each used column's median (for a plain network, its mean) or commonest level.
        """
        return ranges.typical_row(self.model_)

    @property
    def config_(self) -> Config:
        """The parameters as the fit resolved them, with every `None` filled in."""
        if self._fitted.config is None:
            raise AttributeError("an imported or shrunk model has no config_")
        return self._fitted.config

    @property
    def shrinkage_(self) -> Shrinkage:
        """Size and error before and after `shrink`."""
        if self._fitted.shrinkage is None:
            raise AttributeError("only a model that shrink returned has shrinkage_")
        return self._fitted.shrinkage

    @property
    def mixing_(self) -> np.ndarray:
        """(networks,): the weight of each one's logits in the sum."""
        return self._fitted.ensemble.mixing

    @property
    def target_(self) -> Head:
        """The head: how the target is encoded and decoded."""
        return self._fitted.head

    @property
    def predictor_(self) -> Ensemble:
        """The encoder with the members."""
        return self._fitted.ensemble

    @property
    def review_(self) -> Diagnostics:
        """What is kept of the training and held-out rows: quantiles and counts."""
        return self._fitted.diagnostics

    @property
    def folds_(self) -> np.ndarray | None:
        """(rows,): each training row's fold, or -1. None after a stream or `load`."""
        return self._fitted.folds

    @property
    def held_out_(self) -> HeldOut | None:
        """The logits for the rows that were held out. None after `load`."""
        return self._fitted.held_out

    @property
    def feature_importances_(self) -> np.ndarray:
        """(columns,): `importance()` as shares that add up to 1."""
        return importance.feature_importances(self.model_)

    @property
    def histories_(self) -> list[History]:
        """Each network's losses, epoch by epoch."""
        return [member.history for member in self._fitted.members]

    @property
    def n_iter_(self) -> int:
        """The number of epochs that were run."""
        return len(self.loss_curve_)

    @property
    def loss_curve_(self) -> list[float]:
        """The networks' mean training loss in each epoch."""
        return mean_curve([history.loss for history in self.histories_])

    @property
    def validation_curve_(self) -> list[float]:
        """The networks' mean validation loss in each epoch."""
        return mean_curve([history.validation_loss for history in self.histories_])

    @property
    def coef_(self) -> np.ndarray:
        """With no hidden layer: (outputs, terms), or (terms,) for a regressor of a 1-D y."""
        values = coefficients(self._fitted).values
        return values[0] if getattr(self.target_, "flat", False) else values

    @property
    def intercept_(self) -> float | np.ndarray:
        """With no hidden layer: (outputs,), or a number for a regressor of a 1-D y."""
        intercepts = coefficients(self._fitted).intercepts
        return float(intercepts[0]) if getattr(self.target_, "flat", False) else intercepts

    @property
    def coefficients_(self) -> dict[str, float | np.ndarray]:
        """With no hidden layer: each term's change in the prediction, or its log or log-odds."""
        names, values, intercepts = coefficients(self._fitted)
        columns = np.vstack([intercepts, values.T])
        each = columns[:, 0].tolist() if len(values) == 1 else columns
        return dict(zip(["(intercept)", *names], each, strict=True))
