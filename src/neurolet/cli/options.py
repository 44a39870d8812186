"""Arguments and options that several commands take."""

import functools
import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

import typer


def option(kind: Any, *names: str, help: str, **settings: Any) -> Any:
    """The annotation of an option that may be left out."""
    return Annotated[kind | None, typer.Option(*names, help=help, **settings)]


Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")]
Data = Annotated[
    list[str],
    typer.Argument(
        metavar="DATA...",
        help="A table (CSV, TSV, Parquet, xlsx...), several, a folder or a quoted glob.",
    ),
]
Target = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="The column of true answers, if not as in training."),
]
Jobs = Annotated[
    int | None, typer.Option("--jobs", help="Threads to use.", show_default="every core")
]

Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler, whose workers do the work.")
]

_READING = {
    "decimal": option(str, metavar=".|,", help="The decimal mark, where 1,234 is ambiguous."),
    "date_order": option(str, metavar="dmy|mdy|ymd", help="How to read 03/04/2024."),
    "missing": option(list[str], metavar="WORD", help="A cell that means a gap. Repeatable."),
    "categorical": option(list[str], metavar="COLUMN", help="A column of codes. Repeatable."),
    "header": option(bool, "--header/--no-header", help="Whether a row names the columns."),
    "separator": option(str, help="A character, 'tab', or 'space' for aligned columns."),
    "encoding": option(str, help="The text's encoding, such as cp1252."),
    "sheet": option(str, help="A workbook's sheet, by name or by number from 0."),
}


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of `read_table`, gathered in its keyword `reading`."""

    @functools.wraps(command)
    def gathering(**arguments: Any) -> None:
        reading = {name: value for name in _READING if (value := arguments.pop(name)) is not None}
        command(**arguments, reading=reading)

    own = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in _READING.items()
    ]
    gathering.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
    gathering.__annotations__ = {p.name: p.annotation for p in own + added}
    return gathering


def check_output(output: Path, inputs: Iterable[Path | str]) -> None:
    """Refuse, before any long work, an output that cannot be written or would replace an input."""
    if output.is_file() and any(Path(one).is_file() and output.samefile(one) for one in inputs):
        raise ValueError(f"the output {output} is also an input; choose another name")
    if output.is_dir():
        raise IsADirectoryError(f"cannot write {output}: it is a folder")
    if not output.parent.is_dir():
        raise FileNotFoundError(f"cannot write {output}: there is no folder {output.parent}")


def load_estimator(path: Path, jobs: int | None = None) -> Any:
    """A saved model that knows its table's columns."""
    import neurolet

    model = neurolet.load(path)
    if isinstance(model, neurolet.Network):
        raise ValueError(f"{path} holds a bare Network, which knows no columns; use it from Python")
    return model.set_params(n_jobs=jobs)
