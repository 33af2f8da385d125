"""Turn JSON objects into columns of text. Numbers keep every digit, because they stay text."""

from __future__ import annotations

from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import polars as pl

from gputrace.ingest.readers.json_trace.limits import MAX_DEPTH

_NULL = msgspec.Raw(b"null")
_BRACES_AS_BRACKETS = bytes.maketrans(b"{}", b"[]")
_NOT_BRACKETS = bytes(set(range(256)).difference(b"[]{}"))


class Keys(NamedTuple):
    """The members to take. Each gives a column, null where the member is absent or null."""

    text: tuple[str, ...] = ()  # a string is unescaped; anything else is kept as it was written
    raw: tuple[str, ...] = ()  # JSON as it was written

    @property
    def names(self) -> tuple[str, ...]:
        return self.text + self.raw


def parse(objects: bytes, keys: Keys) -> pl.DataFrame | None:
    """A row for each of some objects with commas between them. None unless all is strict JSON."""
    if not is_utf8(objects) or may_be_too_deep(objects):
        return None
    return _parse(objects, keys)


def _parse(objects: bytes, keys: Keys) -> pl.DataFrame | None:
    try:
        rows = _decoder(keys.names).decode(b"[%b]" % objects)
    except (msgspec.DecodeError, RecursionError):
        return None
    # No JSON text holds a NUL, so one string can carry a whole column across to Polars.
    joined = {
        name: [b"\0".join(map(attrgetter(f"key{index}"), rows)).decode()]
        for index, name in enumerate(keys.names)
    }
    table = pl.DataFrame(joined).select(pl.all().str.split("\0").explode()).head(len(rows))
    table = table.select(pl.when(pl.nth(i) != "null").then(pl.nth(i)) for i in range(table.width))
    return table.with_columns(unquoted(table[name]) for name in keys.text)


def members(objects: pl.Series, keys: Keys) -> pl.DataFrame:
    """Look inside a raw column: a row for each value, all null for one that is no object."""
    value = pl.first()
    joined = objects.to_frame().select(
        pl.when(value.str.starts_with("{")).then(value).otherwise(pl.lit("{}")).str.join(",")
    )
    return parse_checked(joined.cast(pl.Binary).item(), keys)


def parse_checked(objects: bytes, keys: Keys) -> pl.DataFrame:
    """As `parse`, for objects that are known to be sound."""
    table = _parse(objects, keys)
    assert table is not None
    return table


def unquoted(raw: pl.Series) -> pl.Series:
    """The text of those values that are strings, and the others as they are."""
    quoted = raw.str.starts_with('"')
    if not quoted.any():
        return raw
    text = raw.str.strip_prefix('"').str.strip_suffix('"')
    escaped = (quoted & raw.str.contains("\\", literal=True)).arg_true()
    if len(escaped):
        decoded = msgspec.json.decode("[" + raw.gather(escaped).str.join(",").item() + "]")
        text = text.scatter(escaped, pl.Series(decoded, dtype=pl.String))
    return text


def is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeDecodeError:
        return False


def may_be_too_deep(data: bytes) -> bool:
    """A quick test, which brackets inside strings can mislead."""
    brackets = data.translate(_BRACES_AS_BRACKETS, _NOT_BRACKETS)
    for _ in range(MAX_DEPTH):
        outer = brackets.replace(b"[]", b"")
        if len(outer) == len(brackets):
            return False
        brackets = outer
    return b"[]" in brackets


@cache
def _decoder(names: tuple[str, ...]) -> msgspec.json.Decoder[list[Any]]:
    fields = {f"key{index}": name for index, name in enumerate(names)}
    row = msgspec.defstruct(
        "Row", [(field, msgspec.Raw, _NULL) for field in fields], rename=fields, gc=False
    )
    return msgspec.json.Decoder(list[row])  # type: ignore[valid-type]
