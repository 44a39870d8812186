"""The cache of compiled code, in a copy of the package that nobody can write to."""

import shutil
import sys
from pathlib import Path

import pytest

import neurolet as nl

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="moves the cache by XDG_CACHE_HOME")

PREDICT = """
import neurolet as nl
net = nl.Network([1, 1], output="leaky_relu", bias=False)
net.weights[0][...] = 1
print("imported", flush=True)
input()
print(round(float(net.predict([[-100]])[0, 0])))
"""

# Quick to compile, and its answer comes from another file, which Numba's cache would not watch.
KERNEL = """
from neurolet.kernels import layout
from neurolet.kernels.compiler import compiled
@compiled(allocates=False)
def leak():
    return 100 * layout.LEAK
"""
LEAK = """
from neurolet.kernels.probe import leak
print("imported", flush=True)
input()
print(round(leak()))
"""


@pytest.fixture
def package(tmp_path):
    copy, compiled = tmp_path / "site" / "neurolet", shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(nl.__file__).parent, copy, ignore=compiled)
    (copy / "kernels" / "probe.py").write_text(KERNEL)
    folders = [path.parent for path in copy.rglob("__init__.py")]
    for folder in folders:
        (folder / "__pycache__").touch()  # a file in the way stops even root, unlike permissions
        folder.chmod(0o555)
    yield copy
    for folder in folders:
        folder.chmod(0o755)


@pytest.fixture
def start(python, package, tmp_path):
    def imported(script, cache=tmp_path / "cache"):
        places = {"PYTHONPATH": package.parent, "XDG_CACHE_HOME": cache, "NUMBA_CACHE_DIR": None}
        process = python(script, **places)
        assert process.stdout.readline() == "imported\n", process.stderr.read()
        return process

    return imported


def finish(*processes):
    """Let them all go at once. Each one's answer, and whether it had to compile."""
    for process in processes:
        print(file=process.stdin, flush=True)
    ends = [process.communicate() for process in processes]
    assert not any(process.returncode for process in processes), ends
    return [(int(out), "compiling" in errors) for out, errors in ends]


def test_it_works_where_nothing_can_be_written(start, package):
    assert finish(start(PREDICT, cache=package / "__pycache__" / "home")) == [(-1, True)]


def test_two_first_compiles_at_once_leave_one_sound_cache(start, tmp_path):
    assert [answer for answer, _ in finish(start(LEAK), start(LEAK))] == [1, 1]
    assert finish(start(LEAK)) == [(1, False)]
    assert len(list((tmp_path / "cache" / "neurolet").iterdir())) == 1


@pytest.mark.parametrize("running", [False, True])
def test_an_upgrade_never_runs_stale_code(start, package, running):
    """With `running`, the old version is imported before the upgrade, and compiles after it."""
    old, source = start(LEAK), package / "kernels" / "layout.py"
    answers = [] if running else finish(old)
    source.write_text(source.read_text("utf-8").replace("LEAK = 0.01", "LEAK = 0.05"), "utf-8")
    assert (answers or finish(old)) + finish(start(LEAK)) == [(1, True), (5, True)]
