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
    tolerance: Annotated[
        float | None,
        typer.Option(help="The share by which the error may rise.", show_default="0.05"),
    ] = None,
    max_parameters: Annotated[
        int | None, typer.Option(metavar="N", help="Find the best network of this size instead.")
    ] = None,
    validation: Annotated[
        list[str] | None,
        typer.Option(metavar="DATA", help="Rows new to the model, to measure the error on."),
    ] = None,
    target: Target = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same result.")] = 0,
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
