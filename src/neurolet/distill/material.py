"""What `shrink` was given, checked, and put in a student's terms."""

from dataclasses import replace
from typing import Any

import numpy as np

from neurolet import checks
from neurolet.encoding.encoder import Parsed
from neurolet.estimators import preparation
from neurolet.estimators.base import NetEstimator
from neurolet.estimators.predictor import Predictor
from neurolet.estimators.problem import take
from neurolet.estimators.shrinking.encoders import student_encoder
from neurolet.estimators.shrinking.errors import outputs
from neurolet.estimators.shrinking.lessons import Lessons, with_variants
from neurolet.estimators.targets import Numbers

FEWEST_ROWS = 10
MOST_ROWS = 400_000  # real or made up, in one set of lessons
MOST_CELLS = 2**23  # of made-up rows and their answers


class Material:
    """`rows` holds the `n_rows` of X, and then any validation rows.

    `weights` has the class weights in it, and `given_weights` does not. The student has its own
    `target`, because an imported regressor's outputs may not be standardised.
    """

    def __init__(self, model: NetEstimator, X: Any, y: Any, weights: Any, validation: Any) -> None:
        self.model = model
        rows = model.encoder_.parse(X)
        own = model.target_
        self.n_rows = n_rows = len(rows.numbers)
        targets = preparation.encode_targets(own, y, n_rows)
        weights = None if weights is None else checks.sample_weights(weights, n_rows)
        self.target = own
        self._gain = 1.0
        self._shift = 0.0
        if isinstance(own, Numbers):
            self.target = new = replace(Numbers.fit(y, own.loss, weights), flat=own.flat)
            self._gain = own.scale / new.scale
            self._shift = (own.centre - new.centre) / new.scale
        if validation is not None:
            rows, targets, weights = preparation.append_validation(
                model.encoder_, own, rows, targets, weights, validation
            )
        self.rows = rows
        self.given_weights = weights
        self.own_targets = targets
        self.targets = targets * self._gain + self._shift
        weights = model._weigh_rows(own, targets, weights)
        self.weights = np.ones(len(targets)) if weights is None else weights / weights.max()
        self.training = np.flatnonzero(self.weights[:n_rows])
        if len(self.training) < FEWEST_ROWS:
            raise ValueError(f"shrink needs {FEWEST_ROWS} rows or more, not {len(self.training)}")
        if validation is not None and not self.weights[n_rows:].any():
            raise ValueError("validation has no row that counts")
        self.encoder = student_encoder(model.encoder_, take(rows, self.training))

    @property
    def conversion(self) -> tuple[Any, Any]:
        """The gain and shift that turn the model's sums into a student's."""
        return (1, np.log(self._gain)) if self.target.output == "exp" else (self._gain, self._shift)

    def raw(self, teacher: Predictor, rows: Parsed) -> np.ndarray:
        """The sums that a student would need, to answer as `teacher` does."""
        gain, shift = self.conversion
        return teacher.raw(rows, self.model.n_jobs) * gain + shift

    def lessons(
        self,
        teacher: Predictor,
        real: np.ndarray,
        n_made_up: int,
        swapped: float,
        random: np.random.Generator,
    ) -> Lessons:
        real = random.permutation(real)[:MOST_ROWS]
        matrix = self.rows.sparse
        cells = self.encoder.n_columns if matrix is None else matrix.nnz // matrix.shape[0]
        room = min(MOST_ROWS - len(real), MOST_CELLS // (cells + self.target.n_outputs))
        rows, origins = with_variants(
            take(self.rows, real), min(n_made_up, room), swapped, self.encoder, random
        )
        answers = outputs(self.target, self.raw(teacher, rows)).astype(np.float32)
        weights = self.weights[real[origins]] if np.ptp(self.weights[real]) else None
        return Lessons(rows, answers, weights, len(real))
