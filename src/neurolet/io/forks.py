"""A forked process has none of polars' threads, and work that is handed to them never ends."""

import os
import sys
import threading

PATIENCE = 5.0  # seconds

inherited_polars = False


def _note_fork() -> None:
    global inherited_polars
    inherited_polars = "polars" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def require_polars_threads() -> None:
    """They do work if the parent had not yet started them, so try before refusing."""
    if not inherited_polars:
        return
    import polars as pl

    trial = threading.Thread(target=lambda: pl.read_csv(b"a\nb\nc\n").unique(), daemon=True)
    trial.start()
    trial.join(PATIENCE)
    if trial.is_alive():
        raise OSError(
            "polars cannot read files in a process that was forked after it was used: "
            'read before the fork, or start processes with multiprocessing\'s "spawn"'
        )
