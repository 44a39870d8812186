import subprocess
import sys
import time

import numpy as np
import pytest

import neurolet as nl
from neurolet.estimators import checkpoint

SMALL = {"hidden_layer_sizes": (16,), "n_networks": 3, "max_iter": 5, "n_jobs": 2}


@pytest.fixture(params=["memory", "stream"])
def fit(request, make_table, write_parts, small_memory):
    def fit(path, n_rows=3000, **settings):
        model, table = nl.NetRegressor(**SMALL | settings), make_table(n_rows).drop("tier")
        if request.param == "stream":
            return model.fit_files(write_parts(table), "y", checkpoint=path)
        return model.fit(table.drop("y"), table["y"], checkpoint=path)

    return fit


def assert_same(one, other):
    assert one.histories_ == other.histories_
    for a, b in zip(one.networks_, other.networks_, strict=True):
        np.testing.assert_array_equal(a.parameters, b.parameters)


@pytest.mark.parametrize("n_saves", [1, 6, 14])
def test_an_interrupted_fit_resumes_to_the_same_model(fit, tmp_path, monkeypatch, n_saves):
    saves, write = [], checkpoint.write_data

    def write_then_interrupt(*arguments):
        saves.append(write(*arguments))
        if len(saves) == n_saves:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoint, "LEAST_SECONDS", 0)
    monkeypatch.setattr(checkpoint, "WORK_PER_SAVE", 0)
    monkeypatch.setattr(checkpoint, "write_data", write_then_interrupt)
    with pytest.raises(KeyboardInterrupt):
        fit(tmp_path / "c", random_state=1)
    assert_same(fit(tmp_path / "c", random_state=1, n_jobs=1), fit(None, random_state=1))
    assert len(saves) == 15  # so nothing was done twice


def test_another_fits_checkpoint_is_refused_and_kept(fit, tmp_path):
    model = fit(tmp_path / "c")
    written = (tmp_path / "c").read_bytes()
    with pytest.raises(ValueError, match="max_iter differs"):
        fit(tmp_path / "c", max_iter=6)
    with pytest.raises(ValueError, match="the data differs"):
        fit(tmp_path / "c", n_rows=2999)
    assert (tmp_path / "c").read_bytes() == written
    assert_same(fit(tmp_path / "c"), model)  # though no seed was given
    nl.save(model, tmp_path / "m")
    with pytest.raises(ValueError, match="not a checkpoint"):
        fit(tmp_path / "m")


def test_a_killed_command_resumes_after_a_file_is_mended(make_table, write_parts, tmp_path):
    folder, path = write_parts(make_table(5000).drop("tier")), tmp_path / "c"
    settings = {"hidden_layer_sizes": (16,), "max_iter": 60, "random_state": 0}
    whole = nl.NetRegressor(**settings).fit_files(folder, "y")
    options = "--target y --hidden 16 --epochs 60 --stream".split()
    command = [sys.executable, "-m", "neurolet", "fit", folder, *options, "--checkpoint", path]
    with subprocess.Popen(command) as process:
        while not path.exists() and process.poll() is None:
            time.sleep(0.002)
        process.kill()
    written, good = path.read_bytes(), (folder / "1.parquet").read_bytes()
    (folder / "1.parquet").write_bytes(good[:500])
    with pytest.raises(ValueError, match="1.parquet"):
        nl.NetRegressor(**settings).fit_files(folder, "y", checkpoint=path)
    assert path.read_bytes() == written
    (folder / "1.parquet").write_bytes(good)
    assert_same(nl.NetRegressor(**settings).fit_files(folder, "y", checkpoint=path), whole)
