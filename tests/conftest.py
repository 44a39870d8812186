import signal

import pytest


@pytest.fixture
def ctrl_c():
    """Make SIGINT raise KeyboardInterrupt: a shell starts background jobs with it ignored."""
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, usual)
