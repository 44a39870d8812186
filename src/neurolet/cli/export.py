"""`neurolet export`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from neurolet.cli.options import Target, check_output, reads_tables
from neurolet.cli.terminal import say


@reads_tables
def export(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A model file, or FANN's NAME.net.")
    ],
    output: Annotated[
        Path, typer.Argument(metavar="OUT", help="NAME.onnx, or NAME.c (and NAME.h).")
    ],
    data: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[DATA...]", help="Rows to check on, and to calibrate --integer on."
        ),
    ] = None,
    integer: Annotated[bool, typer.Option("--integer", help="C with no floating point.")] = False,
    bits: Annotated[
        int | None,
        typer.Option(metavar="8|16", help="Of integer weights.", show_default="8 if that will do"),
    ] = None,
    prefix: Annotated[
        str | None, typer.Option(help="The start of every C name.", show_default="OUT's name")
    ] = None,
    self_test: Annotated[bool, typer.Option("--self-test", help="Add a C self-test.")] = False,
    from_text: Annotated[
        bool | None,
        typer.Option(
            help="Add C that looks up a category's text.", show_default="unless --integer"
        ),
    ] = None,
    check: Annotated[bool, typer.Option(help="Run the result against the model.")] = True,
    target: Target = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Write a model as ONNX or C, and check the result."""
    import neurolet

    header = [output.with_suffix(".h")] if output.suffix.lower() == ".c" else []
    for path in (output, *header):
        check_output(path, [model, *(data or ())])
    if (integer or bits) and not data:
        raise ValueError("the integer variant is calibrated on data: give DATA after OUT")
    loaded = neurolet.read_fann(model) if model.suffix == ".net" else neurolet.load(model)
    X, y = _rows(loaded, data, target, reading) if data else (None, None)
    options: dict[str, Any] = {
        "bits": bits,
        "prefix": prefix,
        "self_test": self_test,
        "from_text": from_text,
        "check": check,
    }
    say(*str(neurolet.export(loaded, output, X, y, integer=integer, **options)).splitlines())


def _rows(model: Any, data: list[str], target: Any, reading: dict[str, Any]) -> tuple[Any, Any]:
    """X, and y if the data has it."""
    import neurolet
    from neurolet.estimators.datafiles import files_for, read_labelled
    from neurolet.io.streaming import TableFiles

    if isinstance(model, neurolet.Network):
        if len(data) == 1 and Path(data[0]).suffix in (".train", ".test"):
            return neurolet.read_fann_data(data[0])
        return TableFiles(data, **reading).read().to_numpy(), None
    if not target:
        frame = files_for(model, data, **reading).read()
        trained_on = model.metadata_.get("file", {}).get("targets")
        if not trained_on or not all(name in frame and frame[name].count() for name in trained_on):
            return frame, None
    return read_labelled(model, data, target, **reading)
