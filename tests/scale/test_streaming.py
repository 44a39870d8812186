import json

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss, root_mean_squared_error

import neurolet as nl
from neurolet.cli.main import main
from neurolet.fitting.spool import Spool

pytestmark = pytest.mark.usefixtures("small_memory")
SMALL = {"hidden_layer_sizes": (16,), "n_networks": 2, "max_iter": 8, "random_state": 0}


@pytest.mark.parametrize("n_rows", [1, 1024, 1025, 9001])
def test_the_spool_gives_each_row_once_in_windows_that_look_alike(n_rows):
    random = np.random.default_rng(0)
    with Spool() as spool:
        for rows in np.array_split(np.arange(n_rows), n_rows // 700 + 1):
            arrays = {"row": rows, "pair": np.c_[rows, -rows].astype("f4")}
            spool.append(arrays, random.permutation(len(rows)))
        windows = [spool.read(hand) for hand in spool.deal(random)]
    assert sorted(np.concatenate([window["row"] for window in windows])) == list(range(n_rows))
    for window in windows:
        assert len(window["row"]) <= 1024 and (window["pair"][:, 1] == -window["row"]).all()
        assert window["row"].mean() == pytest.approx((n_rows - 1) / 2, rel=0.08)


@pytest.mark.parametrize(("target", "suffix"), [("y", "parquet"), ("tier", "csv")])
def test_files_sorted_by_target_train_as_well_as_memory(make_table, write_parts, target, suffix):
    table, test = make_table(8000)["a", "b", "shop", target].sort(target), make_table(4000, 1)
    kind = nl.NetRegressor if target == "y" else nl.NetClassifier

    def error(model):
        if target == "y":
            return root_mean_squared_error(test["y"], model.predict(test))
        return log_loss(test["tier"], model.predict_proba(test))

    settings = SMALL | {"hidden_layer_sizes": (32, 32), "max_iter": 12, "dropout": 0}
    streamed = kind(**settings).fit_files(write_parts(table, 4, suffix), target=target)
    assert error(streamed) < 1.05 * error(kind(**settings).fit(table.drop(target), table[target]))


def test_statistics_cover_every_file(make_table, write_parts):
    table = make_table(3000).drop("y")
    last = pl.int_range(pl.len()) >= 2990
    table = table.with_columns(
        shop=pl.when(last).then(pl.lit("west")).otherwise("shop"),
        tier=pl.when(last).then(pl.lit("vip")).otherwise("tier"),
        late=pl.when(last).then(pl.col("a") + 1000),
    )
    model = nl.fit_files(f"{write_parts(table, 3, 'csv')}/*.csv", target="tier", **SMALL)
    columns = {column.name: column for column in model.encoder_.columns}
    assert model.classes_.tolist() == ["low", "mid", "top", "vip"]
    assert "west" in columns["shop"].levels
    assert (columns["a"].low, columns["late"].high) == (table["a"].min(), table["late"].max())


def test_files_summed_up_apart_give_the_columns_of_one_table(make_table, write_parts):
    row = pl.int_range(pl.len())
    table = make_table(3000).with_columns(
        late=pl.when(row >= 1200).then("shop"),
        gappy=pl.when(row % 1000 < 500).then("a"),
        y=pl.when(row // 500 != 3).then("y"),
    )
    streamed = nl.NetRegressor(**SMALL, n_jobs=4).fit_files(write_parts(table, 6), "y", drop="tier")
    table = table.drop_nulls("y")
    whole = nl.NetRegressor(**SMALL).fit(table.drop("y", "tier"), table["y"])
    assert streamed.encoder_.columns == whole.encoder_.columns
    assert streamed.model_.digest == whole.model_.digest


def test_threads_do_not_change_the_model(make_table, write_parts):
    folder = write_parts(make_table(3000).drop("tier"))
    one, two = (nl.NetRegressor(**SMALL, n_jobs=n).fit_files(folder, "y") for n in (1, 2))
    for a, b in zip(one.networks_, two.networks_, strict=True):
        np.testing.assert_array_equal(a.parameters, b.parameters)


def test_weights_and_balanced_classes(make_table, write_parts):
    table = make_table(6000).with_columns(rare=pl.col("y") > 3, w=pl.col("y") > 0).sort("y")
    folder, noise = write_parts(table["b", "y", "rare", "w"]), table["b",]
    model = nl.NetClassifier(**SMALL, class_weight="balanced")
    chances = model.fit_files(folder, "rare", drop="y,w").predict_proba(noise)[:, 1]
    assert chances.mean() == pytest.approx(0.47, abs=0.06)
    model = nl.NetRegressor(**SMALL).fit_files(folder, "y", drop="rare", weight="w")
    assert model.predict(noise).mean() == pytest.approx(table.filter("w")["y"].mean(), rel=0.1)


def test_groups_and_time_order_hold_out_what_a_random_split_would_leak(write_parts):
    patient = np.arange(4000) // 200
    y = np.random.default_rng(0).normal(size=20)[patient]
    name = pl.Series([f"p{i}" for i in patient])
    folder = write_parts(pl.DataFrame({"patient": patient, "name": name, "y": y}))

    def held_out_loss(columns, **settings):
        model = nl.NetRegressor(**SMALL, **settings).fit_files(folder, "y", **columns)
        return min(model.validation_curve_)

    leaked = held_out_loss({"drop": "patient"})
    assert held_out_loss({"groups": "patient"}) > 10 * leaked
    assert held_out_loss({"drop": "patient"}, time_ordered=True) > 10 * leaked


def test_a_time_limit_ends_the_schedule(make_table, write_parts):
    model = nl.NetRegressor(**SMALL | {"max_iter": 10**6}, time_limit=0.3)
    assert model.fit_files(write_parts(make_table(3000)), "y", drop="tier").n_iter_ < 10**4


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path, part: path.write_bytes(path.read_bytes()[:-100]), "damaged"),
        (lambda path, part: part.drop("b").write_parquet(path), "lacks the column 'b'"),
        (lambda path, part: part.with_columns(c=1).write_parquet(path), "adds 'c'"),
        (lambda path, part: part.with_columns(a=np.inf).write_parquet(path), "'a'"),
        (lambda path, part: part.with_columns(a=pl.lit("no")).write_parquet(path), "'no'"),
        (lambda path, part: part.head(1).with_columns(y=1e12).write_parquet(path), "in row 0 of"),
    ],
)
def test_a_bad_file_among_many_is_named(make_table, write_parts, spoil, cause):
    folder = write_parts(make_table(2000).drop("tier"), 5)
    spoil(folder / "3.parquet", pl.read_parquet(folder / "3.parquet"))
    with pytest.raises(ValueError, match="3.parquet") as error:
        nl.NetRegressor(**SMALL).fit_files(folder, "y")
    assert cause in str(error.value)


def test_the_commands_stream_a_folder(make_table, write_parts, tmp_path, capsys):
    def run(*words):
        with pytest.raises(SystemExit, match="^0$"):
            main([str(word) for word in words])
        return capsys.readouterr().out

    table = make_table(5000).drop("y")
    table = table.with_columns(table["tier"].scatter([7, 4000], None))
    folder, path, out = write_parts(table, 3, "csv"), tmp_path / "m.nlet", tmp_path / "out.parquet"
    (folder / "_SUCCESS").touch()
    summary = run("fit", folder, "--target", "tier", "-o", path, "--stream", "--epochs", 2)
    assert "4,998 rows, streamed; skipped 2 rows" in summary and "linear" in summary
    expected = pl.Series(nl.load(path).predict(table).tolist())
    run("predict", path, folder, "-o", out)
    assert pl.read_parquet(out)["prediction"].equals(expected)
    assert pl.read_csv(run("predict", path, folder).encode())["prediction"].equals(expected)
    scores = json.loads(run("evaluate", path, folder, "--json"))
    assert scores["accuracy"] == pytest.approx((expected == table["tier"]).mean())
