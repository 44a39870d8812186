"""What a stranger meets first: the reference, and the message for an extra that is missing."""

import re
import shlex
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from neurolet.extras import require

ROOT = Path(__file__).parent.parent
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]


@pytest.mark.skipif(not any(metadata.distributions(name="neurolet")), reason="it is not installed")
@pytest.mark.parametrize("extra", sorted(EXTRAS.keys() - {"all"}))
def test_a_missing_extra_gives_the_command_that_installs_its_packages(extra):
    with pytest.raises(ImportError) as caught:
        require("a_missing_module", extra)
    packages = shlex.split(re.search("run pip install (.*)", str(caught.value))[1])
    assert set(map(Requirement, packages)) == set(map(Requirement, EXTRAS[extra]))
