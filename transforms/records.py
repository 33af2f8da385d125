"""The raw schema in Polars' types."""

from __future__ import annotations

from collections.abc import Iterable

import polars as pl

from gputrace.schema import raw

_TYPES: dict[str, pl.DataType] = {
    "string": pl.String(),
    "int32": pl.Int32(),
    "int64": pl.Int64(),
    "uint32": pl.UInt32(),
    "uint64": pl.UInt64(),
    "float64": pl.Float64(),
}
RAW_SCHEMA = pl.Schema({name: _TYPES[field.type] for name, field in raw.FIELDS.items()})


def with_fields(frame: pl.DataFrame, fields: Iterable[str]) -> pl.DataFrame:
    """Add those of the raw `fields` that the frame lacks, as nulls."""
    present = set(frame.columns)
    missing = [pl.lit(None, RAW_SCHEMA[name]).alias(name) for name in fields if name not in present]
    if not missing:
        return frame
    return frame.with_columns(missing) if present else pl.select(missing).clear()
