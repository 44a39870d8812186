"""`neurolet detect`."""

from pathlib import Path

from neurolet.cli.options import Data, Reading, check_output, option, reads_tables
from neurolet.cli.terminal import count, say


@reads_tables
def detect(
    data: Data,
    output: Path = option("The model file to write.", "--output", "-o", default=...),
    false_alarm_rate: float = option("The share of new normal rows to flag.", default=0.01),
    time_ordered: bool = option(
        "Score each row with the rows before it.", "--time-ordered", default=False
    ),
    drop: list[str] | None = option("A column to leave out. Repeatable.", metavar="COLUMN"),
    seed: int = option("Seeds the fit.", default=0),
    *,
    reading: Reading,
) -> None:
    """Learn from normal rows only, so that `predict` flags others."""
    from neurolet.cli.summary import say_columns
    from neurolet.fitting.detection import fit_detector
    from neurolet.fitting.files import noting_files
    from neurolet.fitting.first_pass import marked_inputs
    from neurolet.io.roles import find_columns
    from neurolet.io.streaming import TableFiles
    from neurolet.model.file import save

    files = TableFiles(data, **reading)
    check_output(output, files.paths)
    table = files.read()
    table = table.drop(find_columns(table.columns, drop or (), "drop"))
    parameters = {
        "false_alarm_rate": false_alarm_rate,
        "time_ordered": time_ordered,
        "categorical_features": marked_inputs(files, table.columns),
        "random_state": seed,
    }
    model = noting_files(fit_detector(table, parameters), files, [])
    save(model, output)
    say(f"Learned from {count(len(table), 'normal row')}")
    say_columns(model)
    offset = vars(model.head)["offset"]
    say(
        "",
        f"A score below {offset:.4g} is flagged, as {false_alarm_rate:.2%} of held-out rows were",
    )
    say(f"Saved {output}")
