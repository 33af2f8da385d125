"""PyTorch numbers its ranges (`aten::mm, seq = 3, op_id = 7`), which would split one into many."""

from __future__ import annotations

import polars as pl

_NUMBERED = r", (?:stashed seq|seq|op_id) = -?\d+"
_SUFFIXES = _NUMBERED + r"(?:, (?:stashed seq|seq|op_id|sizes|input_op_ids) = .*)?$"


def split_suffixes(ranges: pl.DataFrame) -> pl.DataFrame:
    """Move the suffixes of `name` to `attributes` (`sequence`, `op_id`) and `input_shapes`."""
    if not ranges.select(pl.col("name").cast(pl.String).str.contains(_NUMBERED).any()).item():
        return ranges
    absent = {"attributes", "input_shapes"}.difference(ranges.columns)
    ranges = ranges.with_columns(pl.lit(None, pl.String).alias(name) for name in sorted(absent))
    name = pl.col("name").cast(pl.String)
    suffixes = name.str.extract(_SUFFIXES, 0)
    members = pl.concat_str(
        pl.col("attributes").cast(pl.String).str.extract(r"(?s)^\s*\{\s*(\S.*)\}\s*$"),
        '"sequence":' + suffixes.str.extract(r"seq = 0*(-?\d+)"),
        '"op_id":' + suffixes.str.extract(r"op_id = 0*(-?\d+)"),
        separator=",",
        ignore_nulls=True,
    )
    return ranges.with_columns(
        name=name.str.replace(_SUFFIXES, ""),
        attributes=pl.when(members != "").then("{" + members + "}"),
        input_shapes=pl.coalesce(
            pl.col("input_shapes").cast(pl.String), suffixes.str.extract(r"sizes = (\[[][\d, ]*\])")
        ),
    )
