"""`neurolet shrink`."""

import time
from pathlib import Path
from typing import Annotated, Any

import typer

import neurolet
from neurolet.cli.options import (
    Data,
    Jobs,
    Model,
    Target,
    check_output,
    load_estimator,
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
    reading: dict[str, Any],
) -> None:
    """Find the smallest network that does a model's job. DATA is its training table."""
    from neurolet.estimators.datafiles import files_for, read_labelled

    started = time.perf_counter()
    large = load_estimator(model, jobs)
    tables = files_for(large, [*data, *(validation or ())], **reading).paths
    check_output(output, [model, *tables])
    small = neurolet.shrink(
        large,
        *read_labelled(large, data, target, **reading),
        tolerance,
        max_parameters=max_parameters,
        validation=read_labelled(large, validation, target, **reading) if validation else None,
        random_state=seed,
    )
    neurolet.save(small.set_params(n_jobs=None), output)
    say(*str(small.shrinkage_).splitlines())
    say(f"Network: {'-'.join(map(str, small.networks_[0].sizes))} units")
    if pruned := [name for name, why in small.left_out_.items() if why == "pruned"]:
        say(f"Columns no longer needed ({len(pruned):,}): {listed(pruned, 20)}")
    say(f"Saved {output}; took {time.perf_counter() - started:.1f} s")
