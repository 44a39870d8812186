"""A model's scores beside those of a linear model and a constant, on the same rows."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
import scipy

from neurolet.encoding.encoder import Encoder, Parsed
from neurolet.heads.head import Head
from neurolet.heads.metrics import Scores, Statistics
from neurolet.model.fitted import FittedModel
from neurolet.model.rows import Rows, slices, take

LINEAR_ROWS = 20_000  # the linear model learns from at most so many
LINEAR_CELLS = 2**19  # rows × outputs, likewise
ROWS_FOR_AN_OUTPUT = 20  # with fewer it would be no fair baseline, so it is left out

# With these, a generalised linear model's loss is cumulant(logits) - targets × logits.
CUMULANTS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "linear": lambda logits, means: logits**2 / 2,
    "exp": lambda logits, means: np.exp(logits),
    "sigmoid": lambda logits, means: np.logaddexp(0, logits),
    "softmax": lambda logits, means: (logits.max(axis=1) - np.log(means.max(axis=1)))[:, None],
}


def baseline_scores(
    model: FittedModel, rows: Rows, folds: np.ndarray, scored: np.ndarray
) -> dict[str, Scores]:
    """Of "linear" and "constant" on the rows `scored`, each predicted from the other folds."""
    head = model.head
    rows = rows.as_rates(model.encoder)
    weights = rows.row_weights
    n_rows = min(LINEAR_ROWS, LINEAR_CELLS // head.n_outputs)
    is_fair = n_rows >= min(len(weights), ROWS_FOR_AN_OUTPUT * head.n_outputs)
    totals: dict[str, Statistics] = defaultdict(Statistics)
    # Each fold leaves out a part of this sample, which is encoded only once.
    sample = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(weights))[:n_rows])
    design = _design(model.encoder, take(rows.parsed, sample)) if is_fair else None
    for fold in np.unique(folds[scored]):
        testing = scored[folds[scored] == fold]
        training = np.flatnonzero((folds != fold) & (weights > 0))
        training = training if len(training) else testing
        prior = head.prior(rows.targets[training], weights[training])
        if design is not None:
            own = (folds[sample] != fold) | (folds[sample] == fold).all()
            some = sample[own]
            linear = _fit_linear(head, design[own], rows.targets[some], weights[some], prior)
        for piece in slices(len(testing), head.n_outputs + model.encoder.n_dense):
            part = take(rows, testing[piece])
            truth = part.targets, part.row_weights
            if design is not None:
                logits = _design(model.encoder, part.parsed) @ linear[1:] + linear[0]
                totals["linear"] += head.statistics(logits, *truth)
            totals["constant"] += head.statistics(np.tile(prior, (len(part.targets), 1)), *truth)
    totals["constant"] = totals["constant"].unranked()  # the folds' constants rank nothing
    return {name: head.scores(statistics) for name, statistics in totals.items()}


def _design(encoder: Encoder, parsed: Parsed) -> "np.ndarray | scipy.sparse.csr_array":
    """The scaled numbers, and a column for each level of each category."""
    dense, _, codes, matrix = encoder.encode(parsed)
    if matrix is None and not encoder.n_levels:
        return dense
    parts = [scipy.sparse.csr_array(dense), *([] if matrix is None else [matrix])]
    for column, n_levels in zip(codes.T, encoder.n_levels, strict=True):
        parts.append(scipy.sparse.eye_array(n_levels, dtype=dense.dtype, format="csr")[column])
    return scipy.sparse.hstack(parts, "csr")


def _fit_linear(
    head: Head,
    X: "np.ndarray | scipy.sparse.csr_array",
    targets: np.ndarray,
    weights: np.ndarray,
    prior: np.ndarray,
) -> np.ndarray:
    """(1 + inputs, outputs): intercepts, and slopes under scikit-learn's default ridge penalty."""
    truth = head.expand(targets)
    weights = weights / weights.mean()
    start = np.vstack([prior, np.zeros((X.shape[1], len(prior)))])

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        intercepts, slopes = np.vsplit(flat.reshape(start.shape), [1])
        logits = X @ slopes.astype(X.dtype) + intercepts
        means = head.mean(logits)
        losses = CUMULANTS[head.output](logits, means).sum(axis=1)
        losses -= np.einsum("ro,ro->r", truth, logits)
        errors = ((means - truth) * weights[:, None]).astype(X.dtype)
        gradient = np.vstack([errors.sum(axis=0, dtype=float), X.T @ errors + slopes])
        return (weights @ losses + (slopes**2).sum() / 2) / len(truth), gradient.ravel() / len(
            truth
        )

    limits = {"maxiter": 100, "gtol": 1e-4, "ftol": 1e-6}
    with np.errstate(over="ignore", invalid="ignore"):  # in a trial step that is then shortened
        found = scipy.optimize.minimize(
            loss_and_gradient, start.ravel(), jac=True, method="L-BFGS-B", options=limits
        )
    return found.x.reshape(start.shape)
