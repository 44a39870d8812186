"""What students learn from: real rows and synthetic ones near them, labelled by a teacher."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from neurolet.distill.encoders import student_encoder
from neurolet.encoding.encoder import Parsed
from neurolet.fitting.constraints import learned_directions, ordered_by
from neurolet.fitting.table import training_weights
from neurolet.model.ensemble import Ensemble
from neurolet.model.fitted import FittedModel
from neurolet.model.rows import Rows, take
from neurolet.network.losses import Loss

FEWEST_ROWS = 10
MOST_ROWS = 400_000  # real or synthetic, in one set of distillation data
MOST_CELLS = 2**23  # of synthetic rows and their labels
REAL_EVERY = 3  # one in so many of the rows that a student sees is real for certain
BEYOND = 0.3  # how far a number may move away from its neighbour's, as a share of their distance
WILD = 1.5  # times the spread of the real rows' logits; synthetic rows should not have more
BLOCK = 1024  # rows that look for a neighbour in one pool
POOL = 256


class DistillationData(NamedTuple):
    """Rows whose targets are a teacher's predictions. The first `n_real` are real."""

    rows: Rows
    n_real: int
    loss: Loss | None  # None for the output's own likelihood

    def draw(self, count: int, random: np.random.Generator) -> np.ndarray:
        order = random.integers(len(self.rows.targets), size=count)
        order[::REAL_EVERY] %= self.n_real
        return order


class RealRows:
    """The `n_rows` of X, and then any validation rows: as `given`, and as rates.

    `weights` include the class weights.
    """

    def __init__(self, model: FittedModel, rows: Rows, n_rows: int) -> None:
        self.model = model
        self.given = rows
        self.rows = rows = rows.as_rates(model.encoder)
        self.n_rows = n_rows
        weights = training_weights(model.head, rows, model.parameters.get("class_weight"))
        self.weights = rows.row_weights if weights is None else weights / weights.max()
        self.training = np.flatnonzero(self.weights[:n_rows])
        self.validation = n_rows + np.flatnonzero(self.weights[n_rows:])
        if len(self.training) < FEWEST_ROWS:
            raise ValueError(f"shrink needs {FEWEST_ROWS} rows or more, not {len(self.training)}")
        if n_rows < len(self.weights) and not len(self.validation):
            raise ValueError("validation has no row that counts")
        self.encoder = student_encoder(model.encoder, take(rows.parsed, self.training))
        self.directions = learned_directions(model.ensemble)
        self.encoder = ordered_by(self.encoder, self.directions)

    def labelled_by(
        self,
        teacher: Ensemble,
        which: np.ndarray,
        n_synthetic: int,
        swapped: float,
        random: np.random.Generator,
    ) -> DistillationData:
        """A synthetic row moves towards a neighbour or away, and swaps a share of its cells."""
        head = self.model.head
        which = random.permutation(which)[:MOST_ROWS]
        n_real = len(which)
        real = take(self.rows.parsed, which)
        n_cells = len(self.encoder.listed) + head.n_outputs
        n_cells += 0 if real.sparse is None else real.sparse.nnz // n_real
        n_synthetic = min(n_synthetic, MOST_ROWS - n_real, MOST_CELLS // n_cells)
        origins = np.append(np.arange(n_real), np.resize(random.permutation(n_real), n_synthetic))
        parsed = take(real, origins)
        near = _neighbours(self.encoder.encode(real).dense, origins[n_real:], random)
        _perturb(parsed.numbers[n_real:], parsed.codes[n_real:], real, near, swapped, random)
        if real.sparse is not None:
            synthetic = _swap_entries(parsed.sparse[n_real:], real.sparse, swapped, random)
            parsed = parsed._replace(sparse=sparse.vstack([real.sparse, synthetic], "csr"))
        logits = teacher.logits(parsed, self.model.n_jobs)
        if logits.std() > WILD * logits[:n_real].std():
            # The teacher reads small differences between columns, as in spectra: move them as one.
            steps = random.random((n_synthetic, 1))
            parsed.numbers[n_real:] = real.numbers[origins[n_real:]] * steps
            parsed.numbers[n_real:] += real.numbers[near] * (1 - steps)
            logits = teacher.logits(parsed, self.model.n_jobs)
        labels = head.mean(logits).astype(np.float32)
        weights = self.weights[which[origins]] if np.ptp(self.weights[which]) else None
        loss = head.loss if head.output == "exp" else None
        return DistillationData(Rows(parsed, labels, weights), n_real, loss)


def _perturb(
    numbers: np.ndarray,
    codes: np.ndarray,
    real: Parsed,
    near: np.ndarray,
    swapped: float,
    random: np.random.Generator,
) -> None:
    steps = random.random(numbers.shape, np.float32) * (1 + BEYOND) - BEYOND
    moved = numbers + (real.numbers[near] - numbers) * steps
    np.copyto(numbers, moved, where=np.isfinite(moved))
    np.copyto(codes, real.codes[near], where=random.random(codes.shape, np.float32) < 0.5)
    for part, source in ((numbers, real.numbers), (codes, real.codes)):
        cells = random.integers(part.size or 1, size=int(swapped * part.size))
        i, j = np.divmod(cells, part.shape[1] or 1)
        part[i, j] = source[random.integers(len(source), size=len(i)), j]


def _neighbours(points: np.ndarray, origins: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """For each origin the nearest of a few random rows, which takes time in step with the rows."""
    near = np.empty_like(origins)
    for start in range(0, len(origins), BLOCK):
        pool = random.integers(len(points), size=min(POOL, len(points) // 6 + 1))
        closeness = points[origins[start : start + BLOCK]] @ points[pool].T
        closeness -= np.square(points[pool]).sum(axis=1) / 2
        near[start : start + BLOCK] = pool[closeness.argmax(axis=1)]
    return near


def _swap_entries(
    rows: sparse.csr_array, real: sparse.csr_array, swapped: float, random: np.random.Generator
) -> sparse.csr_array:
    """Each row loses some of its entries, and gains some of another row's."""
    others = real[random.integers(real.shape[0], size=rows.shape[0])]
    rows.data *= random.random(rows.nnz) >= swapped
    others.data *= random.random(others.nnz) < swapped
    return rows + (others - others.multiply(rows != 0))
