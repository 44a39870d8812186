"""A model's scores beside those of a linear model and a constant, on the same rows."""

from collections.abc import Callable

import numpy as np
import scipy

from neurolet.encoding.encoder import Encoder, Parsed
from neurolet.heads.head import Head
from neurolet.heads.metrics import Scores, Statistics
from neurolet.model.fitted import FittedModel
from neurolet.model.rows import Rows, slices, take

LINEAR_ROWS = 20_000  # the linear model learns from at most so many

# With these, a generalised linear model's loss is cumulant(logits) - targets × logits.
CUMULANTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "linear": lambda logits: logits**2 / 2,
    "exp": np.exp,
    "sigmoid": lambda logits: np.logaddexp(0, logits),
    "softmax": lambda logits: scipy.special.logsumexp(logits, axis=1, keepdims=True),
}


def baseline_scores(
    model: FittedModel, rows: Rows, folds: np.ndarray, scored: np.ndarray
) -> dict[str, Scores]:
    """Of "linear" and "constant" on the rows `scored`, each predicted from the other folds."""
    head = model.head
    weights = rows.row_weights
    random = np.random.default_rng(0)
    totals = {"linear": Statistics(), "constant": Statistics()}
    for fold in np.unique(folds[scored]):
        testing = scored[folds[scored] == fold]
        training = np.flatnonzero((folds != fold) & (weights > 0))
        training = training if len(training) else testing
        prior = head.prior(rows.targets[training], weights[training])
        some = take(rows, np.sort(random.permutation(training)[:LINEAR_ROWS]))
        linear = _fit_linear(head, _design(model.encoder, some.parsed), some, prior)
        for piece in slices(len(testing), head.n_outputs + model.encoder.n_dense):
            part = take(rows, testing[piece])
            logits = _design(model.encoder, part.parsed) @ linear[1:] + linear[0]
            for name, values in (("linear", logits), ("constant", prior + 0 * logits)):
                totals[name] += head.statistics(values, part.targets, part.row_weights)
    scores = {name: head.scores(statistics) for name, statistics in totals.items()}
    if scores["constant"].get("auc") is not None:  # the folds' constants differ, but rank nothing
        scores["constant"]["auc"] = 0.5
    return scores


def _design(encoder: Encoder, parsed: Parsed) -> "np.ndarray | scipy.sparse.csr_array":
    """The scaled numbers, and a column for each level of each category."""
    dense, _, codes, matrix = encoder.encode(parsed, np.float64)
    if matrix is None and not encoder.n_levels:
        return dense
    parts = [scipy.sparse.csr_array(dense), *([] if matrix is None else [matrix])]
    for column, n_levels in zip(codes.T, encoder.n_levels, strict=True):
        parts.append(scipy.sparse.eye_array(n_levels, format="csr")[column])
    return scipy.sparse.hstack(parts, "csr")


def _fit_linear(
    head: Head, X: "np.ndarray | scipy.sparse.csr_array", rows: Rows, prior: np.ndarray
) -> np.ndarray:
    """(1 + inputs, outputs): intercepts, and slopes under scikit-learn's default ridge penalty."""
    truth = head.expand(rows.targets)
    weights = rows.row_weights / (rows.row_weights.mean() or 1)
    start = np.vstack([prior, np.zeros((X.shape[1], len(prior)))])

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        intercepts, slopes = np.vsplit(flat.reshape(start.shape), [1])
        logits = X @ slopes + intercepts
        losses = CUMULANTS[head.output](logits).sum(axis=1) - (truth * logits).sum(axis=1)
        errors = weights[:, None] * (head.mean(logits) - truth)
        gradient = np.vstack([errors.sum(axis=0), X.T @ errors + slopes])
        return (weights @ losses + (slopes**2).sum() / 2) / len(truth), gradient.ravel() / len(
            truth
        )

    limits = {"maxiter": 100, "gtol": 1e-4}
    with np.errstate(over="ignore", invalid="ignore"):  # in a trial step that is then shortened
        found = scipy.optimize.minimize(
            loss_and_gradient, start.ravel(), jac=True, method="L-BFGS-B", options=limits
        )
    return found.x.reshape(start.shape)
