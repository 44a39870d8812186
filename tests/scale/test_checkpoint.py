import os
import subprocess
import sys
import time

import numpy as np
import pytest

import neurolet as nl
from neurolet import files
from neurolet.cli.main import main
from neurolet.fitting import checkpoint, defaults, portfolio
from neurolet.fitting.trainer import Trainer

pytestmark = pytest.mark.usefixtures("small_memory")
SMALL = {"hidden_layer_sizes": (8,), "n_networks": 2, "max_iter": 4}


class Killed(BaseException):
    pass


@pytest.fixture
def chunks(monkeypatch):
    """Counts chunks of steps, and ends the fit at chunk `fatal`. Saves at every chance."""
    learn = Trainer.learn

    def counted(*arguments):
        counted.taken += 1
        if counted.taken == counted.fatal:
            raise Killed
        learn(*arguments)

    counted.taken, counted.fatal = 0, None
    monkeypatch.setattr(Trainer, "learn", counted)
    monkeypatch.setattr(defaults, "_epochs", lambda usual, n_rows: usual // 8)
    monkeypatch.setattr(portfolio, "_halfway_ratio", lambda *_: np.inf)
    monkeypatch.setattr(checkpoint, "LEAST_SECONDS", 0)
    monkeypatch.setattr(checkpoint, "WORK_PER_SAVE", 0)
    return counted


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("share", [0.25, 0.9])
def test_a_fit_resumes_to_the_same_model(
    make_table, write_parts, tmp_path, chunks, streamed, share
):
    """An epoch has three windows, and the fit goes on to a second, longer ensemble."""
    table, path = make_table(2100).drop("y"), tmp_path / "checkpoint"
    folder, settings = write_parts(table), SMALL | {"max_iter": None}

    def fit(n_jobs=1, **keeping):
        model = nl.NetClassifier(**settings, random_state=0, n_jobs=n_jobs)
        if streamed:
            return model.fit_files(folder, "tier", **keeping)
        return model.fit(table.drop("tier"), table["tier"], **keeping)

    whole, n_chunks = fit(), chunks.taken
    chunks.taken, chunks.fatal = 0, int(share * n_chunks)
    with pytest.raises(Killed):
        fit(checkpoint=path)
    chunks.taken, chunks.fatal = 0, None
    resumed = fit(checkpoint=path, n_jobs=2)
    assert chunks.taken < (1.2 - share) * n_chunks
    np.testing.assert_array_equal(resumed.predict_proba(table), whole.predict_proba(table))
    assert resumed.histories_ == whole.histories_


def test_a_checkpoint_outlives_bad_files_and_other_fits(make_table, write_parts, tmp_path):
    table, path = make_table(900).drop("tier"), tmp_path / "checkpoint"
    folder, model = write_parts(table), nl.NetRegressor(**SMALL)
    expected = model.fit_files(folder, "y", checkpoint=path).predict(table)
    saved = path.read_bytes()
    with pytest.raises(ValueError, match="max_iter differs"):
        nl.NetRegressor(**SMALL | {"max_iter": 5}).fit_files(folder, "y", checkpoint=path)
    with pytest.raises(ValueError, match="the data differs"):
        model.fit_files(write_parts(table.reverse()), "y", checkpoint=path)
    with pytest.raises(ValueError, match="the data differs"):
        model.fit(table.drop("y"), -table["y"], checkpoint=path)
    (folder / "1.parquet").write_bytes(b"PAR1 and no more")
    with pytest.raises(ValueError, match="1.parquet"):
        model.fit_files(folder, "y", checkpoint=path)
    assert path.read_bytes() == saved
    model.fit_files(write_parts(table), "y", checkpoint=path)  # with the seed that was drawn
    np.testing.assert_array_equal(model.predict(table), expected)


def test_a_killed_command_resumes(make_table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (table := make_table(2000).drop("tier")).write_csv("t.csv")
    words = [
        "fit",
        "t.csv",
        "--target",
        "y",
        "--hidden",
        "8",
        "--networks",
        "1",
        "--epochs",
        "1000",
        "-o",
    ]
    resuming = [*words, "resumed.nlet", "--checkpoint", "kept"]
    with subprocess.Popen([sys.executable, "-m", "neurolet", *resuming]) as process:
        while not (tmp_path / "kept").exists() and process.poll() is None:
            time.sleep(0.002)
        process.kill()
    assert (tmp_path / "kept").exists()
    for arguments in (resuming, [*words, "whole.nlet"]):
        with pytest.raises(SystemExit, match="^0$"):
            main(arguments)
    resumed, whole = (nl.load(name).predict(table) for name in ("resumed.nlet", "whole.nlet"))
    np.testing.assert_array_equal(resumed, whole)


def test_a_reader_that_holds_the_checkpoint_open_does_not_end_the_fit(
    make_table, tmp_path, chunks, monkeypatch
):
    replace = os.replace

    def as_on_windows(source, target):
        if os.path.exists(target):
            raise PermissionError(13, "Access is denied")
        replace(source, target)

    table = make_table(200)
    data = table["a", "b"], table["y"]
    wanted = nl.NetRegressor(**SMALL, random_state=0).fit(*data).predict(data[0])
    monkeypatch.setattr(os, "replace", as_on_windows)
    monkeypatch.setattr(files, "RETRY_PAUSES", ())
    with pytest.warns(UserWarning, match="keeps its earlier state"):
        model = nl.NetRegressor(**SMALL, random_state=0).fit(*data, checkpoint=tmp_path / "fit")
    assert (model.predict(data[0]) == wanted).all()


def test_replicas_give_one_model_on_any_threads_and_resume(
    make_table, tmp_path, chunks, monkeypatch
):
    monkeypatch.setattr(defaults, "ROWS_FOR_A_REPLICA", 1000)
    table, path = make_table(5000), tmp_path / "checkpoint"
    X, y = table["a", "b", "shop"], table["y"]
    model = nl.NetRegressor(n_networks=1, max_iter=12, batch_size=32, random_state=0, n_jobs=1)
    expected = model.fit(X, y).predict(X)
    assert model.config_.n_replicas == 4 and model.score(X, y) > 0.96
    chunks.fatal = int(1.5 * chunks.taken)
    with pytest.raises(Killed):
        model.fit(X, y, checkpoint=path)
    model.set_params(n_jobs=3).fit(X, y, checkpoint=path)
    np.testing.assert_array_equal(model.predict(X), expected)
