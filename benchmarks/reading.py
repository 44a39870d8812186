"""Time reading and encoding tables, beside polars and scikit-learn."""

import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.compose import make_column_transformer
from sklearn.preprocessing import OneHotEncoder, RobustScaler

from neurolet import read_table
from neurolet.encoding.encoder import Encoder, Summary

RANDOM = np.random.default_rng(0)


def best(function, number=1, repeat=3):
    return min(timeit.repeat(function, number=number, repeat=repeat)) / number


def table(rows, numbers, texts=0):
    words = pl.Series(["north", "south", "east", "west", "centre"])
    return pl.DataFrame(
        {f"n{j}": RANDOM.normal(size=rows).round(5) for j in range(numbers)}
        | {f"t{j}": words.gather(RANDOM.integers(5, size=rows)) for j in range(texts)}
    )


def reading(path):
    mixed = table(500_000, 12, 3)
    moments = pl.Series("when", RANDOM.integers(10**9, size=500_000) * 1000).cast(pl.Datetime("ms"))
    cases = {
        "500,000 x 20 numbers": (table(500_000, 20), {}, {}),
        "500,000 x 15, 3 text": (mixed, {}, {}),
        "2,500,000 x 15, 3 text": (pl.concat([mixed] * 5), {}, {}),
        "500,000 x 16, 3 text and a date": (
            mixed.with_columns(moments),
            {},
            {"try_parse_dates": True},
        ),
        "decimal commas": (mixed, *[{"separator": ";", "decimal_comma": True}] * 2),
        "200 x 10,000 numbers": (table(200, 10_000), {}, {}),
    }
    for name, (frame, to_write, to_read) in cases.items():
        frame.write_csv(path, **to_write)
        ours, peer = best(partial(read_table, path)), best(partial(pl.read_csv, path, **to_read))
        print(f"read {name}: {ours:.3f} s, polars (told the format) {peer:.3f} s")


def fit_and_transform(X):
    return Encoder.from_summary(Summary.of(X)).transform(X)


def encoding():
    for rows, numbers, texts in [
        (50_000, 12, 3),
        (500_000, 12, 3),
        (200, 1000, 0),
        (200, 10_000, 0),
    ]:
        X = table(rows, numbers, texts)
        peer = make_column_transformer(
            (RobustScaler(), X.columns[:numbers]), (OneHotEncoder(), X.columns[numbers:])
        )
        ours, theirs = (
            best(partial(fit_and_transform, X)),
            best(partial(peer.fit_transform, X), 1, 1),
        )
        print(f"encode {rows:,} x {X.width:,}: {ours:.3f} s, scikit-learn {theirs:.3f} s")
    X = table(1000, 12, 3)
    encoder, row = Encoder.from_summary(Summary.of(X)), X.row(0, named=True)
    for step in (encoder.parse, encoder.transform):
        print(f"{step.__name__} a dict of 15: {1e6 * best(partial(step, row), 2000):.1f} µs")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        reading(Path(folder, "table.csv"))
    encoding()
