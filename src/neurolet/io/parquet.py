"""A Parquet file, with its columns in types that polars and the encoder know."""

import base64
import json
import os
import re
from pathlib import Path

import numpy as np
import polars as pl

from neurolet.io.zones import zone_with


def scan_parquet(content: Path | bytes) -> tuple[pl.LazyFrame, list[str]]:
    """The table, and the columns in which pandas stored its index."""
    notes = pl.read_parquet_metadata(content)
    if re.search(rb"[-+]\d\d:[1-5]\d\0", base64.b64decode(notes.get("ARROW:schema", ""))):
        os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"  # or it panics at +05:30
    table = pl.scan_parquet(content, glob=False, hive_partitioning=False)
    for name, dtype in table.collect_schema().items():
        if isinstance(dtype, pl.BaseExtension):
            table = table.with_columns(_plain(pl.col(name).ext.storage(), dtype).alias(name))
        elif fixed := re.fullmatch(r"([-+])(\d\d):(\d\d)", getattr(dtype, "time_zone", "") or ""):
            offset = int(f"{fixed[1]}60") * (60 * int(fixed[2]) + int(fixed[3]))
            assert isinstance(dtype, pl.Datetime)
            utc = pl.col(name).to_physical().cast(pl.Datetime(dtype.time_unit, "UTC"))
            first = table.select(utc.max().dt.epoch("s").fill_null(0)).collect().to_series()
            zone = zone_with(first.to_numpy().astype(float), np.array([offset]))
            table = table.with_columns(utc.dt.convert_time_zone(zone))
    index = json.loads(notes.get("pandas", "{}")).get("index_columns", ())
    return table, [name for name in index if isinstance(name, str)]


def _plain(stored: pl.Expr, dtype: pl.BaseExtension) -> pl.Expr:
    """Bands from pandas' `cut` as the text that pandas prints."""
    if dtype.ext_name() != "pandas.interval":
        return stored
    closed = json.loads(dtype.ext_metadata() or "{}").get("closed")
    form = {"left": "[{}, {})", "both": "[{}, {}]", "neither": "({}, {})"}.get(closed, "({}, {}]")
    return pl.format(form, stored.struct[0], stored.struct[1])
