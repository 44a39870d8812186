"""A limit on file size stops a write halfway: with an error as a full disk does, or by a signal."""

import os
import signal
import stat

import pytest

import neurolet as nl

pytest.importorskip("resource")

SAVE = """
import resource, signal, sys
import neurolet as nl
net = nl.Network([200, 200, 1])
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[1]))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
nl.save(net, "model.nlet")
"""


@pytest.fixture
def old(tmp_path):
    nl.save(nl.Network([3, 1]), path := tmp_path / "model.nlet")
    path.chmod(0o600)
    return path, path.read_bytes()


def test_a_full_disk_leaves_the_old_file_and_nothing_else(python, old, tmp_path):
    path, before = old
    _, errors = python(SAVE, "SIG_IGN").communicate()
    assert "OSError" in errors and "model.nlet" in errors.splitlines()[-1]
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


def test_a_kill_in_mid_write_leaves_the_old_file_and_exposes_nothing(python, old, tmp_path):
    path, before = old
    assert python(SAVE, "SIG_DFL").wait() == -signal.SIGXFSZ
    assert path.read_bytes() == before
    (draft,) = (other.stat() for other in tmp_path.iterdir() if other != path)
    assert (draft.st_size, stat.S_IMODE(draft.st_mode)) == (100_000, 0o600)


def test_a_reader_that_blocks_the_rename_as_on_windows_is_waited_for(old, monkeypatch):
    path, _ = old
    refusals = [PermissionError(13, "Access is denied")] * 3
    replace = os.replace

    def replace_unless_open(source, target):
        if refusals:
            raise refusals.pop()
        replace(source, target)

    monkeypatch.setattr(os, "replace", replace_unless_open)
    nl.save(nl.Network([5, 1]), path)
    assert not refusals and nl.load(path).sizes == (5, 1)
