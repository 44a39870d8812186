"""Arguments and options that several commands take."""

import functools
import inspect
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from neurolet.model.fitted import FittedModel

Reading = dict[str, Any]  # the options of `read_table` that were given

Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")]
NewModel = Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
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
Weight = Annotated[str | None, typer.Option(metavar="COLUMN", help="A column of row weights.")]
Jobs = Annotated[
    int | None, typer.Option("--jobs", help="Threads to use.", show_default="every core")
]


_READING = {
    "decimal": (str, ".|,", "The decimal mark, where 1,234 is ambiguous."),
    "date_order": (str, "dmy|mdy|ymd", "How to read 03/04/2024."),
    "missing": (list[str], "WORD", "A cell that means a missing value. Repeatable."),
    "categorical": (list[str], "COLUMN", "A column of codes. Repeatable."),
    "header": (bool, None, "Whether a row names the columns."),
    "header_rows": (int, "N", "How many rows the header and its units take."),
    "separator": (str, None, "A character, 'tab', or 'space' for aligned columns."),
    "encoding": (str, None, "The text's encoding, such as cp1252."),
    "sheet": (str, None, "A workbook's sheet, by name or by number from 0."),
}


def option(help: str, *names: str, default: object = None, **settings: Any) -> Any:
    """The default of a command's parameter, which makes it an option."""
    return typer.Option(default, *names, help=help, **settings)


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of `read_table`, gathered in its keyword `reading`."""

    @functools.wraps(command)
    def gathering(**arguments: object) -> None:
        reading = {name: value for name in _READING if (value := arguments.pop(name)) is not None}
        command(**arguments, reading=reading)

    parameters = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
    for name, (kind, metavar, text) in _READING.items():
        default = option(text, metavar=metavar)
        only = inspect.Parameter.KEYWORD_ONLY
        parameters.append(inspect.Parameter(name, only, default=default, annotation=kind))
    gathering.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gathering.__annotations__ = {p.name: p.annotation for p in parameters}
    return gathering


def check_output(output: Path, inputs: Iterable[Path | str]) -> None:
    """Refuse, before any long work, an output that cannot be written or would replace an input."""
    if output.is_file() and any(Path(one).is_file() and output.samefile(one) for one in inputs):
        raise ValueError(f"the output {output} is also an input; choose another name")
    if output.is_dir():
        raise IsADirectoryError(f"cannot write {output}: it is a folder")
    if not output.parent.is_dir():
        raise FileNotFoundError(f"cannot write {output}: there is no folder {output.parent}")


def load_model(path: Path, jobs: int | None = None) -> "FittedModel":
    """A saved model that knows its table's columns."""
    from neurolet.model.file import read_model
    from neurolet.model.fitted import FittedModel

    model = read_model(path)
    if not isinstance(model, FittedModel):
        kind = "forecaster" if hasattr(model, "history") else "bare Network, which knows no columns"
        raise ValueError(f"{path} holds a {kind}; use it from Python")
    return replace(model, parameters=model.parameters | {"n_jobs": jobs})
