"""`neurolet shrink`."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from neurolet.cli.options import (
    Data,
    Jobs,
    Model,
    Reading,
    Target,
    check_output,
    load_model,
    option,
    reads_tables,
)
from neurolet.cli.terminal import listed, say


@reads_tables
def shrink(
    model: Model,
    data: Data,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="SMALL", help="Where to save the result.")
    ],
    tolerance: float | None = option("The share by which the error may rise.", show_default="0.05"),
    max_parameters: int | None = option("Find the best network of this size instead.", metavar="N"),
    validation: list[str] | None = option(
        "Rows new to the model, to measure the error on.", metavar="DATA"
    ),
    target: Target = None,
    seed: int = option("The same seed gives the same result.", default=0),
    jobs: Jobs = None,
    *,
    reading: Reading,
) -> None:
    """Find the smallest network that does a model's job. DATA is its training table."""
    from neurolet.cli.datafiles import LabelledFiles
    from neurolet.distill.shrink import shrink
    from neurolet.model.file import save
    from neurolet.report.words import networks_text

    started = time.perf_counter()
    large = load_model(model, jobs)
    tables = [LabelledFiles(large, paths, reading, target) for paths in (data, validation) if paths]
    check_output(output, [model, *(path for table in tables for path in table.files.paths)])
    X, y, _ = tables[0].read()
    others = tables[1].read()[:2] if validation else None
    small = shrink(large, X, y, tolerance, max_parameters, others, random_state=seed)
    save(replace(small, parameters=small.parameters | {"n_jobs": None}), output)
    say(*str(small.shrinkage).splitlines(), f"Model: {networks_text(small)}")
    if pruned := [name for name, why in small.left_out.items() if why == "pruned"]:
        say(f"Columns no longer needed ({len(pruned):,}): {listed(pruned, 20)}")
    say(f"Saved {output}; took {time.perf_counter() - started:.1f} s")
