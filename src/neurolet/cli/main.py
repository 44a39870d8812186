"""The `neurolet` command: its subcommands, and how errors and warnings reach the user."""

import atexit
import gc
import io
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

import typer

import neurolet
from neurolet.cli import alvinn, gammon, nettalk
from neurolet.cli.detect import detect
from neurolet.cli.evaluate import evaluate
from neurolet.cli.export import export
from neurolet.cli.fit import fit
from neurolet.cli.forecast import forecast
from neurolet.cli.options import option
from neurolet.cli.predict import predict
from neurolet.cli.report import report
from neurolet.cli.review import drift, importance, threshold
from neurolet.cli.shrink import shrink
from neurolet.cli.terminal import tell

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None)
COMMANDS = fit, detect, predict, evaluate, report, importance, drift, threshold, shrink, export
for command in (*COMMANDS, forecast):
    app.command()(command)

classics = typer.Typer(help="Famous networks, rebuilt.", no_args_is_help=True)
classics.add_typer(nettalk.app, name="nettalk")
classics.add_typer(alvinn.app, name="alvinn")
classics.add_typer(gammon.app, name="gammon")
app.add_typer(classics, name="classics")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"neurolet {neurolet.__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: bool = option(
        "Show the version and exit.", "--version", callback=_show_version, default=False
    ),
) -> None:
    """Feedforward neural networks for tables."""


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Exit with 0, or 1 for bad input, 2 for a misused option and 130 after Ctrl-C."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console may lack a column name's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    if arguments is None:
        arguments = sys.argv[1:]
        # Searching the libraries' objects for cycles would take a fifth of a short command's time.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        sys.exit(_run(list(arguments) or ["--help"]))


def _run(arguments: list[str]) -> int:
    try:
        return typer.main.get_command(app).main(arguments, "neurolet", standalone_mode=False) or 0
    except typer.Abort:
        return 130
    except typer.TyperException as error:
        message = getattr(error, "format_message", error.__str__)()
        if message.startswith("Usage:"):  # a group of commands, with none chosen
            print(message, file=sys.stderr)
        else:
            tell(f"error: {message}")
        return 2
    except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
        tell(f"error: {_explain(error)}")
        return 1


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror.lower()}"
    return str(error) or type(error).__name__


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    tell(f"warning: {message}")
