"""Put values and names into SQL as data, never as code."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from pathlib import Path


def literal(value: str | float | None) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return str(value)


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def no_rows(types: Mapping[str, str]) -> str:
    """A query that has only these columns, by name."""
    nulls = (f"null::{kind} as {identifier(name)}" for name, kind in types.items())
    return f"select {', '.join(nulls)} where false"


def parquet_files(paths: Iterable[Path]) -> str:
    """A list that names just these files, whatever characters their paths hold."""
    escaped = (re.sub(r"[*?\[]", r"[\g<0>]", str(path.absolute())) for path in paths)
    return f"[{', '.join(map(literal, escaped))}]"


def read_parquet(paths: Iterable[Path], options: str = "") -> str:
    options = options and f", {options}"
    return f"read_parquet({parquet_files(paths)}, hive_partitioning = false{options})"
