import os
import subprocess
import sys

import pytest


@pytest.fixture
def python(tmp_path):
    """Start a script in a process of its own, in a new folder. A variable set to None is unset."""
    started = []

    def start(script, *arguments, **variables):
        environment = {k: str(v) for k, v in (os.environ | variables).items() if v is not None}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [sys.executable, "-c", script, *arguments]
        started.append(subprocess.Popen(command, cwd=tmp_path, env=environment, text=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
