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


@pytest.mark.parametrize("damage", ["emptied", "cut short", "zeroed", "one bit"])
def test_a_damaged_cache_is_compiled_again(start, tmp_path, damage):
    finish(start(LEAK))
    (cached,) = (tmp_path / "cache" / "neurolet").iterdir()
    whole = cached.read_bytes()
    half = len(whole) // 2
    damaged = {
        "emptied": b"",
        "cut short": whole[:half],
        "zeroed": whole[:half] + bytes(len(whole) - half),
        "one bit": whole[:half] + bytes([whole[half] ^ 1]) + whole[half + 1 :],
    }
    cached.write_bytes(damaged[damage])
    assert finish(start(LEAK)) + finish(start(LEAK)) == [(1, True), (1, False)]


INTERRUPT = """
import sys, threading
from neurolet.kernels.probe import leak
print("imported", flush=True)
input()
def interrupt(frame, event, _):
    code = frame.f_code
    unlocking = (code.co_name, code.co_filename.rpartition("/")[2]) == {place!r}
    while unlocking and (frame := frame.f_back):
        if frame.f_code.co_name == "__del__":  # where Python would drop the exception
            return
    if unlocking and event == "call":
        raise KeyboardInterrupt
sys.setprofile(interrupt)
try:
    leak()
except KeyboardInterrupt:
    other = threading.Thread(target=lambda: print(round(leak())), daemon=True)
    other.start()
    other.join(120)
"""


@pytest.mark.parametrize("place", [("__exit__", "ffi.py"), ("release", "compiler_lock.py")])
def test_ctrl_c_while_compiling_leaves_no_lock_held(start, place):
    assert finish(start(INTERRUPT.format(place=place))) == [(1, True)]
