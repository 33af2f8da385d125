"""PyTorch's `emit_nvtx` appends an operator's details to its name, so that no two are alike."""

from __future__ import annotations

import polars as pl

# As in `aten::mm, seq = 7, op_id = 12, sizes = [[2, 3], [3, 4]], input_op_ids = [(9,0), (0,-1)]`.
_SUFFIX = (
    r"(?:, (?:(?:stashed )?seq ?= ?-?[0-9]+|op_id = [0-9]+"
    r"|(?:sizes|input_op_ids) = \[[-0-9,\[\]() ]*\]))+$"
)


def split_operator_names(ranges: pl.DataFrame) -> pl.DataFrame:
    """Move the suffixes of `name` to `input_shapes` and the attributes `sequence` and `op_id`.

    Shapes and attributes that a range already has are kept.
    """
    whole = ranges["name"].cast(pl.String)
    names = whole.str.replace(_SUFFIX, "")
    if names.equals(whole):
        return ranges
    suffix = whole.str.strip_prefix(names)
    numbers = [
        f'"{key}":' + _number_after(suffix, marker)
        for key, marker in (("sequence", "seq = "), ("op_id", ", op_id = "))
        if suffix.str.contains(marker, literal=True).any()
    ]
    details = {}
    if numbers:
        inner = pl.concat_str(numbers, separator=",", ignore_nulls=True)
        details["attributes"] = pl.when(inner != "").then("{" + inner + "}")
    if suffix.str.contains(", sizes = ", literal=True).any():
        details["input_shapes"] = pl.lit(suffix.str.extract(r", sizes = (\[[-0-9,\[\] ]*\])"))
    return ranges.with_columns(
        name=names,
        **{key: pl.coalesce(key, new) if key in ranges else new for key, new in details.items()},
    )


def _number_after(suffix: pl.Series, marker: str) -> pl.Series:
    # Several times faster than a regular expression with a group.
    rest = suffix.str.splitn(marker, 2).struct[1]
    return rest.str.splitn(",", 2).struct[0]
