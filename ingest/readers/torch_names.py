"""PyTorch's `emit_nvtx` appends an operator's details to its name, so that no two are alike."""

from __future__ import annotations

import polars as pl

# As in `aten::mm, seq = 7, op_id = 12, sizes = [[2, 3], [3, 4]], input_op_ids = [(9,0), (0,-1)]`.
_NUMBERS = {
    ", seq = ": ',"sequence":',
    ", seq=": ',"sequence":',
    ", stashed seq = ": ',"sequence":',
    ", stashed seq=": ',"sequence":',
    ", op_id = ": ',"op_id":',
}
_NUMBERED = f"(?:{'|'.join(_NUMBERS)})-?(?:0|[1-9][0-9]*)"
_LISTS = r", (?:sizes|input_op_ids) = \[.*"
_SUFFIX = f"(?:(?:{_NUMBERED})+(?:{_LISTS})?|{_LISTS})$"


def split_operator_names(ranges: pl.DataFrame) -> pl.DataFrame:
    """Move the suffixes of `name` to `input_shapes` and the attributes `sequence` and `op_id`.

    Shapes and attributes that a range already has are kept.
    """
    whole = ranges["name"].cast(pl.String)
    if not whole.str.contains(_SUFFIX).any():
        return ranges
    names = whole.str.replace(_SUFFIX, "")
    suffix = whole.str.strip_prefix(names)
    if suffix.str.contains("[", literal=True).any():
        shapes = suffix.str.extract(r", sizes = (\[[-0-9,\[\] ]*\])")
        if "input_shapes" in ranges:
            shapes = ranges["input_shapes"].cast(pl.String).fill_null(shapes)
        ranges = ranges.with_columns(input_shapes=shapes)
        suffix = suffix.str.replace(_LISTS, "")
    # Literal replacements, because groups of a regular expression are several times slower.
    members = suffix.str.replace_many(_NUMBERS)
    if "attributes" in ranges:
        present = ranges["attributes"].cast(pl.String).str.strip_chars()
        present = present.str.strip_prefix("{").str.strip_suffix("}").str.strip_chars()
        members = present.fill_null("") + members.fill_null("")
    members = members.str.strip_prefix(",")
    attributes = pl.when(members != "").then(pl.format("{{{}}}", pl.lit(members)))
    return ranges.with_columns(name=names, attributes=attributes)
