"""A student's encoder: made for the teacher's columns, it then loses those that it never reads."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from neurolet.encoding.blocks import Options, Seen
from neurolet.encoding.crosses import Cross
from neurolet.encoding.encoder import Encoder, Parsed, plan_blocks
from neurolet.encoding.exposure import Exposure

FEWEST_BINS = 6
MOST_BINS = 128
ALL_BINS = 600  # shared among the columns
ROWS_IN_A_BIN = 48
ONE_HOT_LIMIT = 8


def student_encoder(encoder: Encoder, rows: Parsed) -> Encoder:
    """Parses as `encoder` does, but scales by `rows`: an imported model may have no scaling."""
    n_rows, n_numbers = rows.numbers.shape
    bins = min(n_rows // ROWS_IN_A_BIN, ALL_BINS // max(n_numbers, 1), MOST_BINS)
    options = Options(max(bins, FEWEST_BINS), ONE_HOT_LIMIT, squash=True)
    blocks = plan_blocks(_seen(encoder, rows), options)  # of rates, so the exposure gets none
    blocks += [
        block for block in encoder.blocks if isinstance(block, Cross) or block.writes == "sparse"
    ]
    if not any(blocks):
        raise ValueError("no column that the model uses varies in X, so there is nothing to learn")
    return Encoder(encoder.listed, encoder.named, [*blocks, encoder.block(Exposure)])


def _seen(encoder: Encoder, rows: Parsed) -> Iterator[Seen]:
    for j, values in zip(encoder.number_columns.tolist(), rows.numbers.T, strict=True):
        if len(sample := np.sort(values[~np.isnan(values)])):
            facts = {"low": sample[0], "high": sample[-1], "has_gaps": len(sample) < len(values)}
            yield Seen(j, replace(encoder.listed[j], **facts), sample)
    for j, codes in zip(encoder.code_columns.tolist(), rows.codes.T, strict=True):
        yield Seen(j, encoder.listed[j], np.empty(0), pooled=not codes.all())


def without_unread_columns(encoder: Encoder, rows: Parsed) -> tuple[Encoder, Parsed]:
    """An encoder that no longer asks for the columns that no block reads, and its `rows`."""
    read = np.zeros(encoder.n_columns, bool)
    for block in encoder.blocks:
        read[block.columns] = read[getattr(block, "others", [])] = True
    columns = [
        replace(column, reason="pruned") if column.used and not read[j] else column
        for j, column in enumerate(encoder.listed)
    ]
    numbers = rows.numbers[:, read[encoder.number_columns]]
    codes = rows.codes[:, read[encoder.code_columns]]
    rows = rows if encoder.n_sparse else rows._replace(sparse=None)
    return Encoder(columns, encoder.named, encoder.blocks), rows._replace(
        numbers=numbers, codes=codes
    )
