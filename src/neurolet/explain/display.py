"""A fitted model's summary for a notebook."""

from collections import Counter
from html import escape

from neurolet.model.fitted import FittedModel
from neurolet.network.display import html_table

MOST_COLUMNS = 100


def as_html(model: FittedModel) -> str:
    """What it predicts, its networks, and how it reads each column."""
    classes = model.head.classes
    task = model.head.name + f" into {len(classes):,} classes" * (len(classes) > 2)
    shapes = Counter("-".join(map(str, net.sizes)) for net in model.ensemble.networks)
    networks = ", ".join(f"{count} × {shape}" for shape, count in shapes.items())
    columns = model.encoder.columns
    rows = [["column", "read as", "in training"]]
    for column in columns[:MOST_COLUMNS]:
        seen = f"{len(column.levels):,} levels" if column.levels and not column.has_words else ""
        if column.kind == "number" and column.used:
            seen = f"{column.low:g} to {column.high:g}"
        seen += ", some missing" * (column.has_gaps and bool(seen))
        rows.append(
            [column.name, "text" if column.has_words else column.kind, seen]
            if column.used
            else [column.name, "left out", str(column.reason)]
        )
    return (
        f"<p><b>{escape(task.capitalize())}</b> by {networks} networks, "
        f"with {model.n_parameters:,} parameters</p>"
        f"<details{' open' * (len(columns) <= 15)}><summary>{len(columns):,} columns, of which "
        f"{len(model.left_out):,} left out</summary>{html_table(rows)}</details>"
    )
