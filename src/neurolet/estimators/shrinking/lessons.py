"""What a student learns from: real rows and made-up ones near them, with a teacher's answers."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from neurolet.estimators.problem import take
from neurolet.network.inputs import Inputs
from neurolet.tables.encoder import Encoder, Parsed

Teacher = Callable[[Parsed], np.ndarray]  # from rows to the sums that a student should give

SWAP = 0.1
BLEND = 0.0
REAL = 0.25
NEIGHBOURS = 8
POOL = 2048


class Lessons(NamedTuple):
    """The real rows come first."""

    inputs: Inputs
    raw: np.ndarray
    weights: np.ndarray | None
    n_real: int

    def draw(self, count: int, random: np.random.Generator) -> np.ndarray:
        """Row numbers, of which a share is real however many more were made up."""
        limits = np.where(random.random(count, np.float32) < REAL, self.n_real, len(self.raw))
        return (random.random(count) * limits).astype(np.int64)


def make_lessons(
    teacher: Teacher,
    encoder: Encoder,
    real: Parsed,
    weights: np.ndarray | None,
    n_made_up: int,
    random: np.random.Generator,
) -> Lessons:
    n_real = len(real.numbers)
    origins = np.append(np.arange(n_real), np.resize(random.permutation(n_real), n_made_up))
    rows = take(real, origins)
    if real.sparse is None:
        _vary(take(rows, slice(n_real, None)), origins[n_real:], real, encoder, random)
    else:
        made_up = _sparse_variants(rows.sparse[n_real:], real.sparse, random)
        rows = rows._replace(sparse=sparse.vstack([real.sparse, made_up], "csr"))
    weights = None if weights is None else weights[origins]
    return Lessons(Inputs(*encoder.encode(rows)), teacher(rows), weights, n_real)


def _vary(
    rows: Parsed, origins: np.ndarray, real: Parsed, encoder: Encoder, random: np.random.Generator
) -> None:
    n = len(real.numbers)
    if BLEND:
        dense = encoder.encode(real).dense
        pool = random.permutation(n)[:POOL]
        bases, index = np.unique(origins, return_inverse=True)
        d = (dense[pool] ** 2).sum(1) - 2 * dense[bases] @ dense[pool].T
        k = min(NEIGHBOURS, len(pool) - 1)
        near = pool[np.argpartition(d, k, axis=1)[:, : k + 1]]
        other = near[index, random.integers(k + 1, size=len(index))]
        u = random.random((len(other), 1) if LINE else rows.numbers.shape, np.float32)
        step = (real.numbers[other] - rows.numbers) * (
            u < 0.5 if CROSS else (u * (1 + OUT) - OUT) * BLEND
        )
        rows.numbers[...] += np.nan_to_num(step)
        np.copyto(
            rows.codes,
            real.codes[other],
            where=random.random(rows.codes.shape, np.float32) < BLEND / 2,
        )
    for part, source in ((rows.numbers, real.numbers), (rows.codes, real.codes)):
        i, j = np.nonzero(random.random(part.shape, np.float32) < SWAP)
        part[i, j] = source[random.integers(n, size=len(i)), j]


LINE, CROSS, OUT = False, False, 0


def _sparse_variants(
    rows: sparse.csr_array, real: sparse.csr_array, random: np.random.Generator
) -> sparse.csr_array:
    """Each row loses some of its entries, and gains some of another row's."""
    others = real[random.integers(real.shape[0], size=rows.shape[0])]
    rows.data *= random.random(rows.nnz) >= SWAP
    others.data *= random.random(others.nnz) < SWAP
    return rows + (others - others.multiply(rows != 0))
