from typing import NamedTuple

import numpy as np
import polars as pl
import pytest

from neurolet.cli.main import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    def table(self, **options):
        return pl.read_csv(self.out.encode(), **options)


@pytest.fixture
def neurolet(capsys, tmp_path, monkeypatch):
    """Run a command line in a new folder, and check its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more, status=0):
        with pytest.raises(SystemExit) as ending:
            main([*line.split(), *more])
        outcome = Outcome(ending.value.code, *capsys.readouterr())
        assert outcome.status == status, outcome.err
        return outcome

    return run


@pytest.fixture
def shop():
    """300 customers, with a target of each kind."""
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, 300))
    zone = random.choice(["007", "010", "200"], 300)
    spend = 2 * a + np.sin(b) + (zone == "007") + random.normal(0, 0.1, 300)
    tier = np.array(["low", "mid", "top"])[np.digitize(spend, [-1, 1])]
    return pl.DataFrame({"a": a, "b": b, "zone": zone, "spend": spend, "tier": tier})
