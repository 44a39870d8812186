"""What a student learns from: real rows and made-up ones near them, with a teacher's answers."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from neurolet.encoding.encoder import Encoder, Parsed
from neurolet.estimators.problem import take

REAL_EVERY = 3  # one in so many of the rows that a student sees is real for certain
BEYOND = 0.3  # how far a number may move away from its neighbour's, as a share of their distance
BLOCK = 1024
POOL = 256


class Lessons(NamedTuple):
    """The real rows come first."""

    rows: Parsed
    answers: np.ndarray
    weights: np.ndarray | None
    n_real: int

    def draw(self, count: int, random: np.random.Generator) -> np.ndarray:
        order = random.integers(len(self.answers), size=count)
        order[::REAL_EVERY] %= self.n_real
        return order

    def some(self, which: np.ndarray) -> "Lessons":
        weights = None if self.weights is None else self.weights[which]
        return Lessons(take(self.rows, which), self.answers[which], weights, len(which))


def with_variants(
    real: Parsed, count: int, swapped: float, encoder: Encoder, random: np.random.Generator
) -> tuple[Parsed, np.ndarray]:
    """The real rows and then `count` made-up ones, and which real row each started as.

    A made-up row moves towards a neighbour or away, and takes a share of its cells, `swapped`, from
    any other rows.
    """
    n_real = len(real.numbers)
    origins = np.append(np.arange(n_real), np.resize(random.permutation(n_real), count))
    rows = take(real, origins)
    if real.sparse is not None:
        made_up = _sparse_variants(rows.sparse[n_real:], real.sparse, swapped, random)
        return rows._replace(sparse=sparse.vstack([real.sparse, made_up], "csr")), origins
    numbers = rows.numbers[n_real:]
    codes = rows.codes[n_real:]
    near = _neighbours(encoder.encode(real).dense, origins[n_real:], random)
    steps = random.random(numbers.shape, np.float32) * (1 + BEYOND) - BEYOND
    moved = numbers + (real.numbers[near] - numbers) * steps
    np.copyto(numbers, moved, where=np.isfinite(moved))
    np.copyto(codes, real.codes[near], where=random.random(codes.shape, np.float32) < 0.5)
    for part, source in ((numbers, real.numbers), (codes, real.codes)):
        cells = random.integers(part.size or 1, size=int(swapped * part.size))
        i, j = np.unravel_index(cells, part.shape) if part.size else (cells, cells)
        part[i, j] = source[random.integers(n_real, size=len(i)), j]
    return rows, origins


def _neighbours(points: np.ndarray, origins: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """For each origin the nearest of a few random rows, which takes time in step with the rows."""
    near = np.empty_like(origins)
    for start in range(0, len(origins), BLOCK):
        pool = random.integers(len(points), size=min(POOL, len(points) // 6 + 1))
        closeness = points[origins[start : start + BLOCK]] @ points[pool].T
        closeness -= np.square(points[pool]).sum(axis=1) / 2
        near[start : start + BLOCK] = pool[closeness.argmax(axis=1)]
    return near


def _sparse_variants(rows: Any, real: Any, swapped: float, random: np.random.Generator) -> Any:
    """Each row loses some of its entries, and gains some of another row's."""
    others = real[random.integers(real.shape[0], size=rows.shape[0])]
    rows.data *= random.random(rows.nnz) >= swapped
    others.data *= random.random(others.nnz) < swapped
    return rows + (others - others.multiply(rows != 0))
