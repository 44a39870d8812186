"""The estimators' methods for questioning a fitted model."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import log_softmax

from neurolet import checks
from neurolet.encoding.encoder import Parsed
from neurolet.estimators import preparation
from neurolet.estimators.explain import importance, marginals
from neurolet.estimators.explain.contributions import Contributions, shapley_values
from neurolet.estimators.explain.footprint import Footprint
from neurolet.estimators.explain.marginals import Marginals
from neurolet.estimators.explain.review import Review
from neurolet.estimators.explain.swaps import Prober, as_table, origins
from neurolet.estimators.predictor import Predictor
from neurolet.estimators.problem import HeldOut
from neurolet.estimators.targets import Classes
from neurolet.io.column import Column
from neurolet.io.kinds import BOOLEAN, CATEGORY, DATE


class Effect(NamedTuple):
    values: list[Any]  # of the column; None is a gap
    answers: np.ndarray  # (values, outputs): the mean prediction, or probability


class Explaining:
    """Importance, effects, contributions and the range, by the user's own columns."""

    target_: Any
    held_out_: HeldOut | None
    review_: Review
    n_jobs: int | None

    @property
    def _predictor(self) -> Predictor:
        raise NotImplementedError

    def _summarise(
        self, parsed: Parsed, targets: np.ndarray, weights: Any, footprint: Footprint | None
    ) -> Self:
        """Fill `review_`. `held_out_.rows` index the arguments; `weights` lack class weights."""
        review = Review(Marginals.of(parsed), footprint)
        if (held_out := self.held_out_) is not None:
            held_out = held_out._replace(
                weights=None if weights is None else weights[held_out.rows]
            )
            review = review.judged_on(self._predictor, self.target_, parsed, held_out)
        self.review_ = review
        return self

    def assess(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Base intervals, thresholds and held-out figures on these rows, new to the model."""
        parsed = self._parse(X)
        n_rows = len(parsed.numbers)
        review = self.review_
        targets = preparation.encode_targets(self.target_, y, n_rows)
        weights = None if sample_weight is None else checks.sample_weights(sample_weight, n_rows)
        if review.footprint and review.footprint.share_seen(parsed, targets):
            raise ValueError("the model was trained on some of these rows; assess needs new ones")
        raw = self._predictor.raw(parsed, self.n_jobs)
        held_out = HeldOut(np.arange(n_rows), raw, targets, weights)
        self.review_ = review.judged_on(self._predictor, self.target_, parsed, held_out)
        return self

    def importance(
        self, X: Any = None, y: Any = None, *, n_rows: int | None = None
    ) -> dict[str, float]:
        """Each column's rise in loss when it is shuffled, largest first.

        The loss is the log loss, or the squared error of the standardised target. Without y, the
        model's own predictions stand for it; without X, rows are drawn from the training columns'
        distributions. `n_rows` are shuffled: by default 16 to 4,096, fewer for a wide table.
        """
        rises = self._rises(X, y, n_rows)
        columns = self._predictor.encoder.columns
        return {columns[j].name: float(rises[j]) for j in np.argsort(-rises, kind="stable")}

    @property
    def feature_importances_(self) -> np.ndarray:
        """`importance()` in the columns' order, as shares that add up to 1."""
        if self._predictor and not self.review_.marginals:
            raise AttributeError("this model kept no summary of its columns: use importance(X)")
        rises = self._rises(None, None, None).clip(0)
        return rises / (rises.sum() or 1)

    def effect(self, column: str | int, X: Any = None) -> Effect:
        """The mean answer if every row had each of some values in one column."""
        encoder = self._predictor.encoder
        names = [column.name for column in encoder.columns]
        j = names.index(column) if column in names else column
        if isinstance(j, str) or not (places := np.flatnonzero(origins(encoder) == j)).size:
            raise ValueError(f"{column!r} is not a column that the model uses")
        described = encoder.columns[j]
        values, answers = importance.partial_dependence(
            self._prober, self.target_, self._table(X), places[0], described.kind == CATEGORY
        )
        return Effect([_as_given(described, value) for value in values], answers)

    def contributions(
        self,
        X: Any,
        *,
        baseline: Any = None,
        output: Any = None,
        log_odds: bool = False,
        n_orders: int = 8,
    ) -> Contributions:
        """Each column's part in the distance from a baseline to each row's prediction.

        baseline: a row, or several to average over; by default `typical_row()`.
        output: a target's number, or a class: by default the second of two, else the likeliest.
        log_odds: explain a class's log-odds (with over two classes, log probability) instead.
        n_orders: how many orders of the columns to average. More is nearer Shapley's value.
        """
        encoder = self._predictor.encoder
        target = self.target_
        table = as_table(self._parse(X))
        if log_odds and not isinstance(target, Classes):
            raise ValueError("log_odds is for classifiers")
        if baseline is None:
            baselines = as_table(marginals.typical_row(encoder))
        else:
            baselines = self._table(baseline)

        def measure(raw: np.ndarray) -> np.ndarray:
            if not isinstance(target, Classes):
                return importance.answers(target, raw)
            if not log_odds:
                return target.probabilities(raw)
            if target.output == "softmax":
                return log_softmax(raw, axis=1)
            return np.hstack([-raw, raw]) if target.binary else raw

        choices, outputs = self._outputs(table, output)
        found, start = shapley_values(
            self._prober, measure, table, baselines, outputs, checks.whole("n_orders", n_orders)
        )
        values = found
        if not encoder.n_sparse:
            values = np.zeros((table.shape[0], encoder.n_columns))
            values[:, origins(encoder)] = found.toarray()
        return Contributions(values, start, [c.name for c in encoder.columns], choices[outputs])

    def typical_row(self) -> dict[str, Any]:
        """The used columns' medians (for a plain network, means) and commonest levels."""
        encoder = self._predictor.encoder
        row = as_table(marginals.typical_row(encoder))
        cells = zip(origins(encoder), (row.toarray() if encoder.n_sparse else row)[0], strict=True)
        return {encoder.columns[j].name: _as_given(encoder.columns[j], v) for j, v in sorted(cells)}

    def out_of_range(self, X: Any, *, by_column: bool = False) -> Any:
        """Which rows, or cells, hold what training never showed in that column.

        That is a number beyond its range, a level that was not learned, or its first gap.
        """
        parsed = self._parse(X)
        if parsed.sparse is None:
            flags = marginals.outside_cells(self._predictor.encoder, parsed)
        else:
            flags = marginals.outside_sparse_cells(self._marginals(), parsed.sparse)
        return flags if by_column else flags.sum(axis=1) > 0

    @property
    def _prober(self) -> Prober:
        return Prober(self._predictor, self.n_jobs)

    def _parse(self, X: Any) -> Parsed:
        return X if isinstance(X, Parsed) else self._predictor.encoder.parse(X)

    def _marginals(self) -> Marginals:
        if self._predictor and self.review_.marginals:
            return self.review_.marginals
        raise ValueError(
            "this model was imported or learned in batches, and has no summary of its training "
            "columns: give it rows, as in importance(X) or `neurolet report`"
        )

    def _table(self, X: Any, n_rows: int = 4096) -> Any:
        if X is None:
            return self._marginals().rows(n_rows, np.random.default_rng(0))
        return as_table(self._parse(X))

    def _rises(self, X: Any, y: Any, n_rows: int | None) -> np.ndarray:
        encoder = self._predictor.encoder
        n_rows = None if n_rows is None else checks.whole("n_rows", n_rows)
        if X is None and y is not None:
            raise ValueError("y was given without X")
        wanted = 4096 if encoder.n_sparse else importance.rows_to_shuffle(len(origins(encoder)))
        table = self._table(X, n_rows or wanted)
        targets = None if y is None else preparation.encode_targets(self.target_, y, table.shape[0])
        rises = np.zeros(encoder.n_columns)
        rises[origins(encoder)] = importance.shuffle_losses(
            self._prober, self.target_, table, targets, n_rows
        )
        return rises

    def _outputs(self, table: Any, output: Any) -> tuple[np.ndarray, np.ndarray]:
        """The classes or targets, and the place among them of the one to explain in each row."""
        target = self.target_
        choices = target.labels if isinstance(target, Classes) else np.arange(target.n_outputs)
        if output is None and target.output == "softmax":
            return choices, self._prober.raw(table).argmax(axis=1)
        if output is None and target.n_outputs == 1:
            return choices, np.full(table.shape[0], len(choices) - 1)
        if output not in choices.tolist():
            raise ValueError(f"output must be one of {choices.tolist()[:20]}, not {output!r}")
        return choices, np.full(table.shape[0], choices.tolist().index(output))


def _as_given(column: Column, value: float) -> Any:
    """A parsed cell, back in the form that the user knows."""
    if column.kind == CATEGORY:
        return (column.levels[int(value) - 1] or None) if value else "(other)"
    if np.isnan(value):
        return None
    if column.kind == DATE:
        return np.datetime64(round(value), "s")
    return bool(value) if column.kind == BOOLEAN else float(value)
