"""Reading a fitted estimator in the user's units: coefficients and derivatives."""

from abc import abstractmethod
from functools import reduce
from operator import iadd, imul
from typing import Any

import numpy as np

from neurolet.encoding.slopes import column_slopes
from neurolet.estimators.coefficients import Coefficients, read_coefficients
from neurolet.estimators.predictor import Predictor
from neurolet.estimators.problem import take

ROWS_AT_ONCE = 4096


class LinearTerms:
    """What an estimator with no hidden layer offers. With any other, these are AttributeErrors.

    Coefficients are changes in the prediction, in the log-odds for classes, or in the logarithm of
    the mean for the Poisson loss.
    """

    target_: Any

    @property
    @abstractmethod
    def _predictor(self) -> Predictor: ...

    def _coefficients(self) -> Coefficients:
        return read_coefficients(self._predictor, self.target_)

    @property
    def coef_(self) -> np.ndarray:
        """(outputs, terms), or (terms,) for a regressor of 1-D y; `coefficients_` names them."""
        values = self._coefficients().values
        return values[0] if getattr(self.target_, "flat", False) else values

    @property
    def intercept_(self) -> Any:
        intercepts = self._coefficients().intercepts
        return float(intercepts[0]) if getattr(self.target_, "flat", False) else intercepts

    @property
    def coefficients_(self) -> dict[str, Any]:
        """Each term's coefficient by name, "(intercept)" first: an array with several outputs."""
        names, values, intercepts = self._coefficients()
        columns = np.vstack([intercepts, values.T])
        each = columns[:, 0].tolist() if len(values) == 1 else columns
        return dict(zip(["(intercept)", *names], each, strict=True))


class Derivatives:
    """What a regressor offers."""

    def jacobian(self: Any, X: Any) -> np.ndarray:
        """∂prediction/∂column in the user's units: `predict`'s shape, then one axis of columns.

        It is NaN for a category and in a gap, and 0 for a column that was left out.
        """
        predictor = self._predictor
        target = self.target_
        encoder = predictor.encoder
        networks = predictor.networks
        parsed = encoder.parse(X)
        jacobian = np.empty((len(parsed.numbers), target.n_outputs, encoder.n_columns))
        for start in range(0, len(jacobian), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            part = take(parsed, rows)
            inputs = encoder.encode(part, networks[0].dtype)
            shares = zip(networks, predictor.mixing.tolist(), strict=True)
            by_input = reduce(iadd, (imul(net.jacobian(inputs, raw=True), s) for net, s in shares))
            slopes = np.exp(predictor.raw(part))[..., None] if target.output == "exp" else 1
            by_column = column_slopes(encoder, part, by_input)
            np.multiply(by_column, slopes * target.scale[:, None], out=jacobian[rows])
        return jacobian[:, 0] if target.flat else jacobian
