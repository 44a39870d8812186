"""`neurolet export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from neurolet.cli.options import Reading, Target, check_output, option, reads_tables
from neurolet.cli.terminal import say

if TYPE_CHECKING:
    from neurolet.model.fitted import FittedModel
    from neurolet.network.network import Network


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
    integer: bool = option("C with no floating point.", "--integer", default=False),
    bits: int | None = option(
        "Of integer weights.", metavar="8|16", show_default="8 if that will do"
    ),
    tolerance: float | None = option("What integers may add to an error.", show_default="0.02"),
    prefix: str | None = option("The start of every C name.", show_default="OUT's name"),
    self_test: bool = option("Add a C self-test.", "--self-test", default=False),
    from_text: bool | None = option(
        "Add C that looks up a category's text.", show_default="unless --integer"
    ),
    check: bool = option("Run the result against the model.", default=True),
    target: Target = None,
    *,
    reading: Reading,
) -> None:
    """Write a model as ONNX or C, and check the result."""
    from neurolet.forecasting.forecaster import FittedForecaster
    from neurolet.formats.exporting import export
    from neurolet.formats.fann import read_fann
    from neurolet.io.streaming import TableFiles
    from neurolet.model.file import read_model

    if (integer or bits or tolerance) and not data:
        raise ValueError("the integer variant is calibrated on data: give DATA after OUT")
    inputs = [model, *(TableFiles(data).paths if data else ())]
    for path in (output, output.with_suffix(".h"))[: 1 + (output.suffix.lower() == ".c")]:
        check_output(path, inputs)
    loaded = read_fann(model) if model.suffix == ".net" else read_model(model)
    X = y = None
    if data and isinstance(loaded, FittedForecaster):
        X = TableFiles(data, columns=loaded.encoder.columns, **reading).read()
    elif data and not isinstance(loaded, FittedForecaster):
        X, y = _rows(loaded, data, target, reading)
    done = export(
        loaded,
        output,
        X,
        y,
        integer=integer,
        bits=bits,
        tolerance=tolerance,
        prefix=prefix,
        self_test=self_test,
        from_text=from_text,
        check=check,
    )
    say(*str(done).splitlines())


def _rows(
    model: "FittedModel | Network", data: list[str], target: list[str] | None, reading: Reading
) -> tuple:
    """X, and y if the data has it."""
    from neurolet.cli.datafiles import LabelledFiles, files_for
    from neurolet.formats.fann_files import read_fann_data
    from neurolet.io.streaming import TableFiles
    from neurolet.network.network import Network

    if isinstance(model, Network):
        if len(data) == 1 and Path(data[0]).suffix in (".train", ".test"):
            return read_fann_data(data[0])
        return TableFiles(data, **reading).read().to_numpy(), None
    if not target:
        frame = files_for(model, data, reading).read()
        names = model.schema.targets
        if not names or not all(name in frame and frame[name].count() for name in names):
            return frame, None
    return LabelledFiles(model, data, reading, target).read()[:2]
