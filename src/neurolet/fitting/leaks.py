"""Finding a column that alone gives the target away."""

import numpy as np

from neurolet.encoding.encoder import Encoder
from neurolet.heads.head import Head
from neurolet.model.rows import Rows

SAMPLE_ROWS = 2000
LEAST_EVIDENCE = 20  # pairs of rows that would differ in class by chance


def leaking_columns(encoder: Encoder, head: Head, table: Rows) -> list[str]:
    """Columns such that rows next to each other in that column have all but the same target."""
    parsed, targets, _ = table
    rows = np.random.default_rng(0).choice(
        len(targets), min(len(targets), SAMPLE_ROWS), replace=False
    )
    y = targets[rows, 0].astype(float)
    positions = [*encoder.number_columns, *encoder.code_columns]
    classes = head.task == "classification"
    if not classes:  # ranks, or any column that picks out a few outliers would seem to tell all
        y = np.unique(y, return_inverse=True)[1].astype(float)

    def distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return a != b if classes else (a - b) ** 2

    chance = distances(y[1:], y[:-1]).sum()  # the rows are in random order
    if len(positions) < 2 or len(y) < 50 or chance <= (LEAST_EVIDENCE if classes else 0):
        return []
    ordered = np.sort(y)  # even a perfect column steps from each target to the next
    allowed = distances(ordered[1:], ordered[:-1]).sum() + (0.01 if classes else 0.0005) * chance
    names = []
    for i, column in enumerate([*parsed.numbers[rows].T, *parsed.codes[rows].T]):
        order = np.argsort(column, kind="stable")
        differences = distances(y[order[1:]], y[order[:-1]])
        tied = column[order[1:]] == column[order[:-1]]
        if tied.mean() > 0.9:  # levels, whose order means nothing
            differences = differences[tied]
        elif i >= len(encoder.number_columns):
            continue
        if differences.sum() <= min(allowed, 0.1 * chance):
            names.append(encoder.columns[positions[i]].name)
    return names
