import pickle
import subprocess
import sys
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from neurolet.encoding.encoder import Encoder, Summary
from neurolet.encoding.numbers import Curve, Periodic
from neurolet.encoding.sparse import SparseBag
from neurolet.encoding.version1 import migrate


def fitted(X, marks=None, **settings):
    return Encoder.from_summary(Summary.of(X, marks), **settings)


def assert_same(one, other):
    for a, b in zip(one[:3], other[:3], strict=True):
        assert_array_equal(a, b)


def mixed(rows=200):
    random = np.random.default_rng(0)
    hours = random.integers(20000, size=rows).tolist()
    return {
        "size": [None, *random.normal(size=rows - 1).tolist()],
        "count": random.integers(5, size=rows).tolist(),
        "flag": [*(random.random(rows - 1) < 0.5).tolist(), None],
        "colour": [["red", "Red", "blue", None][i] for i in random.integers(4, size=rows)],
        "town": [f"town {i}" for i in random.integers(30, size=rows)],
        "when": [None, *(datetime(2020, 1, 1) + timedelta(hours=n) for n in hours[1:])],
    }


FORMS = {
    "pandas": pd.DataFrame,
    "nullable": lambda d: pd.DataFrame(d).convert_dtypes().astype({"town": "category"}),
    "arrow-backed": lambda d: pl.DataFrame(d).to_pandas(use_pyarrow_extension_array=True),
    "zoned": lambda d: pd.DataFrame(d).assign(when=lambda f: f.when.dt.tz_localize("Asia/Tokyo")),
    "polars": pl.DataFrame,
    "categorical": lambda d: pl.DataFrame(d).cast({"colour": pl.Categorical}),
    "all text": lambda d: pl.DataFrame(d).cast(pl.String),
    "arrow": lambda d: pl.DataFrame(d).to_arrow(),
    "objects": lambda d: np.array(list(d.values()), object).T,
    "rows": lambda d: [list(row) for row in zip(*d.values(), strict=True)],
    "records": lambda d: pl.DataFrame(d).to_dicts(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_container_gives_the_same_inputs(form):
    encoder, X = fitted(mixed()), FORMS[form](mixed())
    kinds = ["number", "number", "boolean", "category", "category", "date"]
    assert [column.kind for column in fitted(X).columns] == kinds
    assert_same(fitted(X).transform(X), encoder.transform(mixed()))
    assert_same(encoder.transform(X), encoder.transform(mixed()))


def test_one_row_as_a_dict():
    encoder = fitted(mixed())
    whole = encoder.transform(mixed())
    for i, row in enumerate(pl.DataFrame(mixed()).to_dicts()):
        for form in (row, {name: str(v) if v is not None else "" for name, v in row.items()}):
            assert_same(encoder.transform(form | {"extra": 1}), [a[i : i + 1] for a in whole[:3]])


@pytest.mark.parametrize("seed", range(5))
def test_numbers_against_numpy(seed):
    random = np.random.default_rng(seed)
    X = random.uniform(size=(32 * 8 + 1, 3)) * [1e-6, 1, 1e6] + [0, 1.7e9, 0]
    new = X[:50] + random.normal(size=(50, 3)) * X.std(axis=0)
    low, centre, high = np.quantile(X, [0.25, 0.5, 0.75], axis=0)
    z, knots = (new - centre) / (high - low), np.quantile(X, np.linspace(0, 1, 33), axis=0)
    encoded = fitted(X).transform(new, np.float64)
    assert_allclose(encoded.dense, z / np.sqrt(1 + (z / 24) ** 2))
    for j in range(3):
        assert_allclose(encoded.positions[:, j], np.interp(new[:, j], knots[:, j], range(33)))
    plain = fitted(X, squash=False, bins=0).transform(new, np.float64)
    assert_allclose(plain.dense, (new - X.mean(axis=0)) / X.std(axis=0), atol=1e-4)
    assert plain.positions.shape == (50, 0)


def test_outliers_are_bounded_and_spikes_keep_their_spread():
    X = np.random.default_rng(0).normal(size=(500, 2))
    X[50:, 1], X[0] = 0, 1e12
    encoder = fitted(X)
    dense = encoder.transform(X).dense
    assert abs(dense).max() < 3.01 and dense[1:50].std(axis=0).min() > 0.5
    assert_allclose(encoder.transform([[1e308, -1e308]]).dense, [[3, -3]])
    assert_array_equal(encoder.transform([[None, None]]).dense, [[0, 0]])


def test_dates_get_the_cycles_that_they_support():
    def periods(step, n):
        dates = np.datetime64("2020-01-01T00") + np.arange(n) * np.timedelta64(step, "h")
        return sorted({round(p / 86400) for p in fitted({"t": dates}).block(Periodic).periods})

    assert periods(1, 100) == [1] and periods(24, 100) == [7]
    assert periods(5, 4000) == [1, 7, 365] and periods(24 * 30, 60) == [365]


def test_levels():
    X = {"a": [1, 2, 2, None] * 5, "b": [*"abcdefghi" * 2, "rare", "odd"], "c": ["007", "08"] * 10}
    encoder = fitted(X, ["a"])
    assert encoder.columns[0].levels == ("2", "", "1") and encoder.n_levels == (10,)
    new = {"a": [1, 1.0, "1", "1.0", None, "NA", 5], "b": ["a", " a", "A", "rare", None, 1, "i"]}
    codes = encoder.parse(new | {"c": [7] * 7}).codes
    assert codes.T.tolist() == [[3, 3, 3, 3, 2, 2, 0], [1, 1, 1, 0, 0, 0, 9], [1] * 7]


def test_what_is_left_out():
    n = np.arange(100)
    X = {
        "year": np.full(100, 2024),
        "nothing": [None] * 100,
        "PassengerId": n,
        "code": [f"k{i}" for i in n],
        "remark": [f"this was order number {i}" for i in n],
        **{"paid": n, "uv_index": n, "shop_id": n % 5, "day": n},
        "ticked": [1, None] * 50,
        "mostly unique": [f"k{i}" if i % 8 else "none" for i in n],
    }
    reasons = ["constant", "empty", "identifier", "identifier", "free text"] + [None] * 6
    assert [column.reason for column in fitted(X).columns] == reasons


def test_words_among_numbers_are_never_silent():
    with pytest.raises(ValueError, match="column 'a'.*row 40.*'n0ne'"):
        fitted({"a": [*map(str, range(40)), "n0ne"]})
    with pytest.warns(UserWarning, match="column 'a' mixes numbers with text such as '3\\+'"):
        assert fitted({"a": ["0", "1", "2", "3+"] * 5}).columns[0].kind == "category"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("zeros", [5, 500])
def test_bands_are_categories_even_if_most_rows_are_in_one_that_is_a_number(zeros):
    bands = ["0%"] * zeros + ["1 - 10%", "11 - 50%", "51 - 99%", "100%"]
    assert fitted({"a": bands}).columns[0].kind == "category"


def test_chunks_give_the_same_encoder_as_the_whole():
    random = np.random.default_rng(0)
    frame = pl.DataFrame({"x": np.sort(random.normal(size=50_000))}).with_columns(
        late=pl.when(pl.col("x") > 0).then(pl.format("k{}", pl.col("x").round())),
    )
    summary = Summary.of(frame[:7].cast({"late": pl.Float64}))
    for chunk in frame[7:].iter_slices(9000):
        summary.update(chunk.select("late", "x"))
    encoder = Encoder.from_summary(summary)
    np.testing.assert_equal(encoder.to_data(), fitted(frame).to_data())
    quantiles = np.quantile(frame["x"], np.arange(1, 32) / 32)
    assert_allclose(encoder.block(Curve).knots[1:-1], quantiles, atol=0.03)


def test_sparse_stays_sparse():
    X = sparse.coo_array(([2.0, 4, 1e6], ([0, 1, 2], [5, 5, 999_999])), shape=(10**5, 10**6))
    encoded = pickle.loads(pickle.dumps(fitted(X, squash=False))).transform(X)
    assert encoded.sparse.dtype == np.float32 and encoded.sparse.data.tolist() == [0.5, 1, 1]


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ({"a": [1, 2], "b": [0, np.inf]}, "column 'b'.*row 1"),
        ({"a": 1, "b": -np.inf}, "column 'b'.*row 0"),
        (np.array([[0, 1], [np.inf, 0]]), "column 'a'.*row 1"),
        ({"a": [1]}, "lacks the column 'b'"),
        ({"a": [1], "b": ["tall"]}, "column 'b'.*'tall'"),
        ({"a": [1], "b": [1, 2]}, "column 'b' has 2 rows"),
        ([[1, 2], [3]], "row 1"),
        (np.ones((2, 3)), "has 3 features.*expecting 2"),
        (np.ones(2), "Reshape your data"),
        (np.ones((0, 2)), "no rows"),
        (np.ones((1, 2), complex), "Complex"),
    ],
)
def test_bad_input_is_named(X, message):
    with pytest.raises(ValueError, match=message):
        fitted({"a": [1, 2], "b": [3, 4]}).parse(X)


def test_limits_are_refused():
    with pytest.raises(ValueError, match="limit is 100,000"):
        Summary.of(np.ones((1, 100_001)))


def test_stored_data_is_checked():
    encoder = fitted(mixed(), quadratic=True)
    data = encoder.to_data()
    assert_same(Encoder.from_data(data).transform(mixed()), encoder.transform(mixed()))

    def with_array(kind, name, array):
        return data | {"blocks": data["blocks"] | {kind: data["blocks"][kind] | {name: array}}}

    damaged = [[], {}, data | {"columns": data["columns"][1:]}, data | {"blocks": {"Other": {}}}]
    damaged.append(with_array("Curve", "knots", -encoder.block(Curve).knots))
    for kind, arrays in data["blocks"].items():
        for name, array in arrays.items():
            wrong = [array[None], array.astype(np.float32), array + np.nan]
            wrong += [array[1:]] if len(arrays) > 1 and len(array) > 1 else []
            wrong += [array + 1000, array - 1000] if array.dtype.kind == "i" else []
            damaged += [with_array(kind, name, array) for array in wrong]
    for data in damaged:
        with pytest.raises(ValueError, match="damaged"):
            Encoder.from_data(data)


def test_a_version_1_table_of_features():
    columns = fitted({"c": ["a", "b", "b"], "k": [1, 1, 1], "x": [0, 1, None]}).to_data()["columns"]
    integers = [  # operation, source, slot, first, count
        [0, 0, 0, 0, 0],
        [2, 0, 1, 0, 0],
        [3, 0, 2, 2, 0],
        [4, 0, 3, 0, 0],
        [5, 0, 0, 0, 3],
        [6, 0, 0, 0, 3],
    ]
    arrays = {
        "feature_integers": np.array(integers).T,
        "feature_reals": np.array([[1.0, 2, 0, 0]] * 6).T,
        "knots": np.array([0.0, 1, 9]),
        "sparse_scaling": np.empty((2, 0)),
    }
    encoder = Encoder.from_data(migrate({"named": True, "columns": columns}, arrays))
    expected = [[2, 0, 1, 4], [0, 1, 0, 0]], [[1.5], [1]], [[2], [1]]
    assert_same(encoder.transform({"c": ["a", "b"], "x": [5, None]}), expected)


def test_a_sparse_block_beside_the_others():
    X = np.random.default_rng(0).normal(size=(40, 5))
    first = fitted(X[:, :2])
    bag = SparseBag([2, 3, 4], gains=[1, 2, 3], bends=[0, 0, 0])
    both = pickle.loads(pickle.dumps(Encoder(first.columns, False, [*first.blocks, bag])))
    encoded = both.transform(sparse.csr_array(X))
    assert_same(encoded, first.transform(X[:, :2]))
    assert_allclose(encoded.sparse.toarray(), X[:, 2:] * [1, 2, 3], rtol=1e-6)


def test_slopes_against_differences():
    encoder = fitted(mixed(), quadratic=True)
    parsed = encoder.parse(mixed())
    parsed = parsed._replace(numbers=parsed.numbers[1:9] + 0.3, codes=parsed.codes[1:9])
    n_inputs = encoder.n_dense + len(encoder.n_knots)
    slopes = encoder.column_slopes(parsed, np.tile(np.eye(n_inputs), (8, 1, 1)))
    for step, j in zip(np.diag([1e-3, 1e-2, 1e-2, 0.25]), encoder.number_columns, strict=True):
        above, below = (
            np.hstack(encoder.encode(parsed._replace(numbers=x), float)[:2])
            for x in (parsed.numbers + step, parsed.numbers - step)
        )
        assert_allclose(slopes[..., j] * 2 * step.sum(), above - below, rtol=1e-3, atol=4e-6)
    assert np.isnan(slopes[..., encoder.code_columns]).all()


def test_narrowing_keeps_the_marked_outputs():
    encoder = fitted(mixed())
    whole = encoder.transform(mixed())
    kept = np.arange(encoder.n_dense + len(encoder.n_knots) + len(encoder.n_levels)) % 3 > 0
    masks = np.split(kept, np.cumsum([encoder.n_dense, len(encoder.n_knots)]))
    narrow = encoder.narrowed(kept, np.ones(sum(encoder.n_knots), bool))
    assert_same(narrow.transform(mixed()), [whole[i][:, masks[i]] for i in range(3)])


def test_arrays_are_not_copied_and_need_no_dataframe_library():
    code = """
import sys, numpy as np
from neurolet.encoding.encoder import Encoder, Summary
X = np.eye(3)
assert np.shares_memory(Encoder.from_summary(Summary.of(X)).parse(X).numbers, X)
assert not {"polars", "pandas"} & set(sys.modules)
sys.modules["pyarrow"] = None
import pandas
frame = pandas.DataFrame({0: ["a", "b", None], 1: [1.5, 2, 3]})
assert Encoder.from_summary(Summary.of(frame)).parse(frame).codes.tolist() == [[2], [3], [1]]
"""
    subprocess.run([sys.executable, "-c", code], check=True)
