"""Importing the libraries that are not installed by default."""

import importlib
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say how to install the extra that provides it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"this needs {module.partition('.')[0]}, from the '{extra}' extra "
            f"(neurolet[{extra}]): run pip install {_packages(extra)}"
        ) from error


def _packages(extra: str) -> str:
    """Naming these works whether neurolet came from a folder, a wheel or a git address."""
    from importlib import metadata

    from packaging.requirements import Requirement

    try:
        needs = [Requirement(need) for need in metadata.requires("neurolet") or ()]
    except metadata.PackageNotFoundError:  # it is run from its folder, without being installed
        needs = []
    wanted = [need for need in needs if need.marker and need.marker.evaluate({"extra": extra})]
    packages = [str(need).partition(";")[0] for need in wanted]
    return " ".join(f'"{package}"' for package in packages or [f".[{extra}]"])
