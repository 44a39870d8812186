"""What a stranger meets first: the reference, and the message for an extra that is missing."""

import importlib
import re
import shlex
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
import typer
from packaging.requirements import Requirement

import neurolet as nl
from neurolet.cli.main import app
from neurolet.extras import require

ROOT = Path(__file__).parent.parent
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]


def code_in(page):
    return " ".join(re.findall("`[^`\n]+`", (ROOT / "docs" / page).read_text(encoding="utf-8")))


def test_the_reference_has_every_public_name_and_no_other():
    assert set(re.findall(r"`nl\.(\w+)", code_in("api.md"))) == set(nl.__all__)


def test_the_reference_has_every_method_attribute_and_extra():
    names = {*EXTRAS, *dir(nl.Network)}
    for kind in (nl.NetClassifier, nl.NetRegressor):
        model = kind(hidden_layer_sizes=(), weight_decay=1).fit([[0], [1], [2], [3]], [0, 1, 0, 1])
        names |= set(dir(model)) - set(model.get_params()) - {"target_kind", "get_metadata_routing"}
    for classic in ("nettalk", "alvinn", "gammon"):
        names |= set(importlib.import_module(f"neurolet.classics.{classic}").__all__)
    public = {name for name in names if not re.fullmatch(r"_.*|set_\w+_request", name)}
    assert public - set(re.findall(r"\w+", code_in("api.md"))) == set()


def test_the_manual_lists_every_command():
    def commands(group, path):
        for name, command in group.commands.items():
            if hasattr(command, "commands"):
                yield from commands(command, f"{path} {name}")
            else:
                yield rf"`{path} (\w+` `)*{name}\b"

    page, patterns = code_in("command-line.md"), commands(typer.main.get_command(app), "neurolet")
    assert [pattern for pattern in patterns if not re.search(pattern, page)] == []


@pytest.mark.skipif(not any(metadata.distributions(name="neurolet")), reason="it is not installed")
@pytest.mark.parametrize("extra", sorted(EXTRAS.keys() - {"all"}))
def test_a_missing_extra_gives_the_command_that_installs_its_packages(extra):
    with pytest.raises(ImportError) as caught:
        require("a_missing_module", extra)
    packages = shlex.split(re.search("run pip install (.*)", str(caught.value))[1])
    needs = [
        need
        for need in map(Requirement, EXTRAS[extra])
        if not need.marker or need.marker.evaluate()
    ]
    assert [(need.name, need.extras, need.specifier) for need in map(Requirement, packages)] == [
        (need.name, need.extras, need.specifier) for need in needs
    ]
