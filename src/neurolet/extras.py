"""Importing the libraries that are not installed by default."""

import importlib
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say which of neurolet's extras provides it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"this needs {module.partition('.')[0]}, which comes with the '{extra}' extra: "
            f'run pip install ".[{extra}]" in the neurolet folder'
        ) from error
