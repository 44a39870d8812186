"""What a stranger meets first: the reference, and the message for an extra that is missing."""

import importlib
import inspect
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
PLOTS = {"network", "loss", "boundary", "activation", "descent"}


def read(pattern):
    return "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob(pattern))


def public_functions():
    """Each public function, class and method of ours."""
    things = [getattr(nl, name) for name in nl.__all__]
    things += [getattr(nl.plot, name) for name in PLOTS]
    for classic in ("nettalk", "alvinn", "gammon"):
        package = importlib.import_module(f"neurolet.classics.{classic}")
        things += [getattr(package, name) for name in package.__all__]
    for kind in (nl.NetClassifier, nl.NetRegressor, nl.NetForecaster, nl.NetDetector, nl.Network):
        methods = inspect.getmembers(kind, inspect.isroutine)
        things += [method for name, method in methods if not name.startswith(("_", "set_"))]
    ours = [thing for thing in things if callable(thing) and "neurolet" in thing.__module__]
    return [t for t in ours if not (inspect.isclass(t) and issubclass(t, Exception))]


def test_the_reference_has_every_public_name():
    listed = re.findall(r"^\.\. auto\w+:: (\w+)$", read("reference/*.rst"), re.M)
    assert set(listed) == set(nl.__all__) - {"plot"} | PLOTS


def test_docstrings_name_every_parameter():
    missing = [
        f"{function.__qualname__}: {name}"
        for function in public_functions()
        for name in inspect.signature(function).parameters.keys() - {"self", "options"}
        if not re.search(rf"\b{name}\b", inspect.getdoc(function) or "", re.I)
    ]
    assert missing == []


def test_the_manual_names_every_command_and_extra():
    commands = typer.main.get_command(app).commands
    assert [name for name in commands if f"`{name}`" not in read("guides/command-line.md")] == []
    assert [name for name in EXTRAS if f"`{name}`" not in read("start/install.md")] == []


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
