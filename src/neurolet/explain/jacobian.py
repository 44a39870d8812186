"""A regressor's derivatives by the user's own columns."""

import numpy as np

from neurolet.encoding.exposure import Exposure
from neurolet.heads.regression import Regression
from neurolet.model.fitted import FittedModel
from neurolet.model.rows import take

ROWS_AT_ONCE = 4096


def jacobian(model: FittedModel, X: object) -> np.ndarray:
    """∂prediction/∂column in the user's units: `predict`'s shape, then one axis of columns.

    It is NaN for a category and for a missing value, and 0 for a column that was left out.
    """
    head = model.head
    assert isinstance(head, Regression)
    ensemble = model.ensemble
    parsed = ensemble.parse(X)
    result = np.empty((len(parsed.numbers), head.n_outputs, model.encoder.n_columns))
    for start in range(0, len(result), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        part = take(parsed, rows)
        inputs = ensemble.encode(part)
        by_input = sum(m.weight * m.network.jacobian(inputs, raw=True) for m in model.members)
        by_logit = head.values(model.logits(part)) if head.output == "exp" else head.scale
        by_column = model.encoder.column_slopes(part, np.asarray(by_input))
        np.multiply(by_column, by_logit[..., None], out=result[rows])
        for j in (exposure := model.encoder.block(Exposure)).columns:
            numbers = part.numbers.copy()
            numbers[:, model.encoder.sources(exposure)] = 1
            result[rows, :, j] = head.values(model.logits(part._replace(numbers=numbers)))
    return result[:, 0] if head.flat else result
