"""How good predictions are, beside a constant's and a linear model's on the same rows."""

import math
import warnings
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import entr, log_expit, log_softmax

from neurolet.encoding.encoder import Encoder, Parsed
from neurolet.estimators.folds import deal_folds
from neurolet.estimators.problem import take
from neurolet.estimators.targets import Classes, Target

Scores = dict[str, float | None]  # None where the rows do not define a score

UNKNOWN = -1  # the number of a class that the model never met
LEAST_PROBABILITY = 1e-15
MOST_RANKS = 2**20  # with more distinct outputs than this, AUC takes very close ones as tied
LINEAR_ROWS = 20_000  # the linear baseline learns from at most so many


class Tally:
    """Scores, gathered chunk by chunk in bounded memory.

    Regression: rmse, mae and r2, in the target's units and averaged over several targets.
    Classes: accuracy and log_loss, with auc for two classes and balanced_accuracy for more.
    """

    def __init__(self, target: Target) -> None:
        self.target = target
        self.rows = 0
        self.unknown = 0
        self._sums: dict[str, Any] = defaultdict(float)
        self._ranks = np.empty((3, 0))  # distinct outputs, with their weights of no and of yes

    def add(self, raw: np.ndarray, targets: np.ndarray, weights: Any = None) -> "Tally":
        """`raw` outputs (rows, outputs), and `targets` as `target.encode` gives them."""
        weights = np.ones(len(raw)) if weights is None else np.asarray(weights, float)
        self.rows += len(raw)
        self._sums["weight"] += weights.sum()
        if not isinstance(self.target, Classes):
            errors = (np.exp(raw) if self.target.output == "exp" else raw) - targets
            self._sum(weights, squared=errors**2, absolute=abs(errors), y=targets, yy=targets**2)
        elif self.target.multilabel:
            loss = -log_expit(raw * (2 * targets - 1))
            self._sum(weights, right=self.target.decode(raw) == targets, loss=loss, y=targets)
        else:
            self._add_classes(self.target, raw, targets[:, 0].astype(int), weights)
        return self

    def scores(self) -> Scores:
        mean = self._means()
        if not isinstance(self.target, Classes):
            return self._regression_scores(mean["squared"], mean["absolute"])
        scores: Scores = {"accuracy": float(np.mean(mean["right"]))}
        if self.target.binary:
            scores["auc"] = self._auc()
        elif not self.target.multilabel:
            present = mean["y"] > 0
            scores["balanced_accuracy"] = float(
                (mean["found"][present] / mean["y"][present]).mean()
            )
        return scores | {"log_loss": float(np.mean(mean["loss"]))}

    def constant_scores(self) -> Scores:
        """The scores of answering every row with these rows' own mean, or class shares."""
        shares = self._means()["y"]
        if not isinstance(self.target, Classes):
            return self._regression_scores(self._variance(), None)
        if self.target.multilabel:
            loss = entr(shares) + entr(1 - shares)
            return {"accuracy": np.maximum(shares, 1 - shares).mean(), "log_loss": loss.mean()}
        middle = {"balanced_accuracy": 1 / np.count_nonzero(shares)}
        if self.target.binary:
            middle = {"auc": 0.5 if shares[:2].all() else None}  # type: ignore[dict-item]
        return {"accuracy": shares.max(), **middle, "log_loss": entr(shares).sum()}

    def _sum(self, weights: np.ndarray, **values: np.ndarray) -> None:
        for name, value in values.items():
            self._sums[name] += weights @ value

    def _means(self) -> dict[str, Any]:
        return {name: total / (self._sums["weight"] or 1) for name, total in self._sums.items()}

    def _add_classes(
        self, target: Classes, raw: np.ndarray, classes: np.ndarray, weights: np.ndarray
    ) -> None:
        known = classes != UNKNOWN
        n_classes = len(target.labels)
        logs = log_expit(raw * [-1, 1]) if target.binary else log_softmax(raw, axis=1)
        loss = -np.maximum(logs[np.arange(len(raw)), classes], math.log(LEAST_PROBABILITY))
        right = known & (target.decode(raw) == target.labels[classes])
        self._sum(weights, right=right, loss=np.where(known, loss, -math.log(LEAST_PROBABILITY)))
        places = np.where(known, classes, n_classes)
        self._sums["y"] += np.bincount(places, weights, n_classes + 1)
        self._sums["found"] += np.bincount(places, weights * right, n_classes + 1)
        self.unknown += len(raw) - int(known.sum())
        if target.binary:
            new = [raw[:, 0], weights * (classes == 0), weights * (classes == 1)]
            self._ranks = _merged(np.hstack([self._ranks, new]))

    def _auc(self) -> float | None:
        _, no, yes = self._ranks
        pairs = no.sum() * yes.sum()
        return float(yes @ (np.cumsum(no) - no / 2) / pairs) if pairs else None

    def _variance(self) -> np.ndarray:
        mean = self._means()
        variance = mean["yy"] - mean["y"] ** 2
        return np.where(variance > 1e-14 * mean["yy"], variance, 0)

    def _regression_scores(self, squared: np.ndarray, absolute: np.ndarray | None) -> Scores:
        assert not isinstance(self.target, Classes)
        variance = self._variance()
        scale = self.target.scale
        return {
            "rmse": float(np.mean(np.sqrt(squared) * scale)),
            "mae": None if absolute is None else float(np.mean(absolute * scale)),
            "r2": float(np.mean(1 - squared / variance)) if variance.all() else None,
        }


def _merged(ranks: np.ndarray) -> np.ndarray:
    outputs, index = np.unique(ranks[0], return_inverse=True)
    if len(outputs) > MOST_RANKS:
        outputs, index = np.unique(
            np.rint(ranks[0].clip(-60, 60) * 4096) / 4096, return_inverse=True
        )
    return np.stack([outputs, np.bincount(index, ranks[1]), np.bincount(index, ranks[2])])


def score(target: Target, raw: np.ndarray, targets: np.ndarray, weights: Any = None) -> Scores:
    return Tally(target).add(raw, targets, weights).scores()


class Comparison(NamedTuple):
    """The scores of "network", "linear" and "constant" on the same `rows` rows."""

    rows: int
    scores: dict[str, Scores]


def held_out_scores(model: Any, X: Any, y: Any, sample_weight: Any = None) -> Comparison | None:
    """For a model just fitted on X and y, with the baselines fitted on the networks' own folds."""
    held_out = model.held_out_
    if held_out is None or not len(held_out.rows) or held_out.rows.max() >= len(model.folds_):
        return None
    parsed = model.encoder_.parse(X)
    targets = model.target_.encode(y)
    return compare(model, parsed, targets, sample_weight, model.folds_, held_out.rows, held_out.raw)


def new_row_scores(model: Any, X: Any, y: Any, sample_weight: Any = None) -> Comparison:
    """For rows that the model has not seen. The baselines are cross-validated on these rows."""
    parsed = model.encoder_.parse(X)
    targets = model.target_.encode(y)
    folds = deal_folds(model.target_, targets, 5, np.random.default_rng(0)).clip(0)
    raw = model.predictor_.raw(parsed, model.n_jobs)
    return compare(model, parsed, targets, sample_weight, folds, np.arange(len(raw)), raw)


def compare(
    model: Any,
    parsed: Parsed,
    targets: np.ndarray,
    sample_weight: Any,
    folds: np.ndarray,
    rows: np.ndarray,
    raw: np.ndarray,
) -> Comparison:
    """Score `raw`, the outputs for `rows`. For each fold, the baselines learn from the others."""
    target = model.target_
    random = np.random.default_rng(0)
    weights = np.ones(len(targets)) if sample_weight is None else np.asarray(sample_weight, float)
    tallies = {name: Tally(target) for name in ("network", "linear", "constant")}
    tallies["network"].add(raw, targets[rows], weights[rows])
    for fold in np.unique(folds[rows]):
        judged = rows[folds[rows] == fold]
        taught = np.flatnonzero((folds != fold) & (weights > 0))
        taught = taught if len(taught) else judged
        prior = target.prior(targets[taught], weights[taught])
        some = np.sort(random.permutation(taught)[:LINEAR_ROWS])
        slopes, intercept = _fit_linear(
            target, _design(model.encoder_, take(parsed, some)), targets[some], weights[some], prior
        )
        for part in np.array_split(judged, len(judged) // LINEAR_ROWS + 1):
            linear = _design(model.encoder_, take(parsed, part)) @ slopes + intercept
            tallies["linear"].add(linear, targets[part], weights[part])
            tallies["constant"].add(np.tile(prior, (len(part), 1)), targets[part], weights[part])
    scores = {name: tally.scores() for name, tally in tallies.items()}
    if scores["constant"].get("auc") is not None:  # the folds' constants differ, but rank nothing
        scores["constant"]["auc"] = 0.5
    return Comparison(len(rows), scores)


def _design(encoder: Encoder, parsed: Parsed) -> Any:
    """The scaled numbers, and a column for each level of each category."""
    inputs = encoder.encode(parsed)
    if inputs.sparse is None and not encoder.n_levels:
        return inputs.dense.astype(float)
    rows = np.arange(len(inputs.dense))
    parts = [sparse.csr_array(inputs.dense), *([] if inputs.sparse is None else [inputs.sparse])]
    for codes, n_levels in zip(inputs.codes.T, encoder.n_levels, strict=True):
        ones = np.ones(len(rows))
        parts.append(sparse.csr_array((ones, (rows, codes)), (len(rows), n_levels)))
    return sparse.hstack(parts, "csr", float)


def _fit_linear(
    target: Target, X: Any, targets: np.ndarray, weights: np.ndarray, prior: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Slopes (inputs, outputs) and intercepts of ridge, Poisson or logistic regression."""
    from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge

    slopes = np.zeros((X.shape[1], len(prior)))
    intercept = np.array(prior, float)
    weights = weights / (weights.mean() or 1)
    with warnings.catch_warnings(action="ignore"):  # a baseline need not converge to the last digit
        if target.output == "linear":  # one factorisation serves all the targets
            ridge = Ridge().fit(X, targets, weights)
            return np.atleast_2d(ridge.coef_).T, np.atleast_1d(ridge.intercept_)
        for j, y in enumerate(targets.T):
            if (y == y[0]).all():
                continue
            counts = target.output == "exp"
            fitted = PoissonRegressor(alpha=1 / len(y)) if counts else LogisticRegression()
            fitted.fit(X, y, weights)
            outputs = [j]
            if target.output == "softmax":  # with two classes present, the first is the zero
                present = fitted.classes_.astype(int)
                intercept[:] = -10
                intercept[present[0]] = 0
                outputs = present[-len(fitted.coef_) :]
            slopes[:, outputs] = np.atleast_2d(fitted.coef_).T
            intercept[outputs] = fitted.intercept_
    return slopes, intercept
