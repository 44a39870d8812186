"""Synthetic tables of several shapes, and models fitted to them."""

from pathlib import Path

import joblib
import numpy as np
import polars as pl
from scipy import sparse
from scipy.signal import lfilter

import neurolet as nl
from sweep_cases import peers

KINDS = ["plain", "wide", "sparse", "text", "classes", "targets"]
SETTINGS = {"claims": {"loss": "poisson", "exposure": "years", "monotonic_cst": {"column_3": 1}}}
LETTERS = list("etaoinshrdlucmfwyp")


def numbers(n_rows, n_columns):
    """Standard inputs, and a noisy smooth function of three of them."""
    random = np.random.default_rng(n_rows)
    X = random.normal(size=(n_rows, n_columns)).round(4)
    return X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] / 2 + random.normal(0, 0.2, n_rows)


def table(kind, scale, times=1):
    """X and y. `scale` multiplies what is unusual in the kind, and `times` its rows."""
    n_rows, n_columns = {
        "plain": (2300 * scale, 11),
        "wide": (310, 270 * scale),
        "sparse": (700 * scale, 3),
        "text": (900 * scale, 3),
        "classes": (4100, 13),
        "targets": (1900, 13),
        "prose": (600 * scale, 3),
        "ids": (1700 * scale, 3),
        "claims": (2100 * scale, 7),
    }[kind]
    n_rows *= times
    (X, y), random = numbers(n_rows, n_columns), np.random.default_rng(scale)

    def codes(n_levels, size=n_rows):  # a few are common, and most are rare
        return (n_levels ** random.random(size)).astype(int)

    def words(stem, codes):
        return stem + pl.Series(codes).cast(pl.String)

    if kind == "sparse":
        cells = np.repeat(np.arange(n_rows), 30), codes(2100 * scale, 30 * n_rows)
        X = sparse.csr_array((np.ones(30 * n_rows), cells), (n_rows, 2100 * scale))
        signal = X @ random.normal(size=X.shape[1])
        return X, signal > np.median(signal)
    frame = pl.from_numpy(X)
    if kind == "plain":
        frame = frame.with_columns(
            pl.when(pl.col("column_4") < 1.5).then("column_4"),
            region=words("region ", codes(7)),
            product=words("product ", codes(40)),
        )
    elif kind == "text":
        levels = [codes(n) for n in [4, 30, 60 * scale] * 8]
        frame = frame.with_columns(**{f"t{j}": words("item no. ", c) for j, c in enumerate(levels)})
        y = y + levels[1] % 2 + levels[2] % 2 > 1
    elif kind == "prose":
        spellings = np.array(["".join(random.choice(LETTERS, 3 + n % 6)) for n in range(5000)])
        said = codes(5000, (n_rows, 14))
        frame = frame.with_columns(review=pl.Series(map(" ".join, spellings[said])))
        y = y + random.normal(0, 0.5, 5000)[said].sum(axis=1)
        y = y > np.median(y)
    elif kind == "ids":
        for name, n_levels in {"shop": 30, "buyer": 400, "item": 150}.items():
            levels = codes(n_levels * scale)
            frame = frame.with_columns(words(name[0], levels).alias(name))
            y = y + random.normal(0, 0.5, n_levels * scale)[levels]
    elif kind == "claims":
        years = random.uniform(0.1, 1, n_rows)
        frame = frame.with_columns(years=years, region=words("region ", codes(7)))
        y = random.poisson(years * np.exp(y / 2 + X[:, 3] / 3 - 1)).astype(float)
    elif kind == "classes":
        y = (X @ random.normal(size=(n_columns, 50 * scale))).argmax(axis=1)
    elif kind == "targets":
        y = np.tanh(X @ random.normal(0, 0.4, (n_columns, 30 * scale))) + 0.1 * y[:, None]
    return frame, y


def series(kind, scale):
    """(shops, days) of sales with a weekly season: more shops, or one with a longer past."""
    shape = {"many": (4 * scale, 150), "long": (1, 400 * scale)}[kind]
    random = np.random.default_rng(scale)
    noise = lfilter([1], [1, -0.7], random.normal(size=shape))
    return (
        random.uniform(10, 20, (shape[0], 1))
        + 2 * np.sin(np.arange(shape[1]) * 2 * np.pi / 7)
        + noise
    )


def calendar(n_shops, n_days, first_day=0):
    shops, days = np.divmod(np.arange(n_shops * n_days), n_days)
    return pl.DataFrame({"shop": shops, "day": pl.Series(days + first_day).cast(pl.Date)})


def estimator(y, **settings):
    kind = nl.NetRegressor if y.dtype.kind == "f" else nl.NetClassifier
    return kind(random_state=0, **settings)


def kept(name, make):
    """Made once, for all the cases' processes."""
    if not Path(name).exists():
        joblib.dump(make(), name)
    return joblib.load(name)


def fitted(kind, scale):
    """A model of the default shape, briefly trained; and its table."""
    X, y = table(kind, scale)
    model = estimator(y, n_networks=2, max_iter=4, **SETTINGS.get(kind, {}))
    return kept(f"{kind}{scale}.ours", lambda: model.fit(X, y)), X, y


def fitted_peer(kind, scale):
    """Two of scikit-learn's MLPs with the layers of `fitted`, behind its encoders."""
    model, X, y = fitted(kind, scale)
    hidden = model.networks_[0].sizes[1:-1]
    return kept(f"{kind}{scale}.peer", lambda: peers.fit(X, y, hidden, epochs=1, n_networks=2))


def csv_file(kind, scale, times=1):
    if not (path := Path(f"{kind}{scale}x{times}.csv")).exists():
        X, y = table(kind, scale, times)
        X.with_columns(y=y).write_csv(path)
    return path
