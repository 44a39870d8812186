import numpy as np
import polars as pl
import pytest

from neurolet.fitting import spool, stream
from neurolet.io import streaming


@pytest.fixture
def small_memory(monkeypatch):
    """Limits so low that a few thousand rows make many chunks and windows."""
    monkeypatch.setattr(streaming, "CHUNK_BYTES", 2**15)
    monkeypatch.setattr(spool, "WINDOW_ROWS", 1024)
    monkeypatch.setattr(stream, "SAMPLE_ROWS", 1500)


@pytest.fixture
def make_table():
    def make(n_rows, seed=0):
        random = np.random.default_rng(seed)
        a, b, noise = random.normal(size=(3, n_rows))
        shop = random.choice(["north", "south", "east"], n_rows)
        y = 2 * a + np.sin(2 * b) + (shop == "north") + 0.3 * noise
        tier = np.array(["low", "mid", "top"])[np.digitize(y, [-1, 1])]
        return pl.DataFrame({"a": a, "b": b, "shop": shop, "y": y, "tier": tier})

    return make


@pytest.fixture
def write_parts(tmp_path):
    def write(table, n_files=3, suffix="parquet"):
        folder = tmp_path / "parts"
        folder.mkdir(exist_ok=True)
        for i, part in enumerate(table.iter_slices(-(-len(table) // n_files))):
            getattr(part, f"write_{suffix}")(folder / f"{i}.{suffix}")
        return folder

    return write
