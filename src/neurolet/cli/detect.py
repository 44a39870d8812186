"""`neurolet detect`."""

from neurolet.cli.options import Data, NewModel, Reading, Seed, check_output, option, reads_tables
from neurolet.cli.terminal import say


@reads_tables
def detect(
    data: Data,
    output: NewModel,
    false_alarm_rate: float = option("The share of new normal rows to flag.", default=0.01),
    time_ordered: bool = option(
        "Score each row with the rows before it.", "--time-ordered", default=False
    ),
    drop: list[str] | None = option("A column to leave out. Repeatable.", metavar="COLUMN"),
    seed: Seed = 0,
    *,
    reading: Reading,
) -> None:
    """Learn from normal rows only, so that `predict` flags others."""
    from neurolet.cli.summary import say_model
    from neurolet.fitting.detection import fit_detector
    from neurolet.fitting.files import noting_files
    from neurolet.fitting.first_pass import marked_inputs
    from neurolet.io.roles import find_columns
    from neurolet.io.streaming import TableFiles
    from neurolet.model.file import save
    from neurolet.report.words import count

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
    say_model(model, inferred=False)
    offset = vars(model.head)["offset"]
    say("", f"A score below {offset:.4g} is an alarm", f"Saved {output}")
