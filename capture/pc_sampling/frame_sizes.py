"""How much local memory each function of a cubin takes. CUPTI's kernel records say 0 for it."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import NamedTuple

_SYMBOL_BYTES = 24
_HAS_CONTENT, _FRAME_SIZE = 4, 0x11  # a format and an attribute of `.nv.info`


class _Section(NamedTuple):
    name_at: int
    content: bytes
    link: int


def frame_sizes(cubin: bytes) -> dict[str, int]:
    """Bytes for each thread, by function. A damaged cubin has none."""
    try:
        return dict(_read(cubin))
    except (struct.error, LookupError, ValueError):
        return {}


def _read(cubin: bytes) -> Iterator[tuple[str, int]]:
    table_at, entry_bytes, count, names = struct.unpack_from("<Q10x3H", cubin, 40)
    headers = (
        struct.unpack_from("<I20xQQI", cubin, table_at + n * entry_bytes) for n in range(count)
    )
    sections = [_Section(name, cubin[at : at + size], link) for name, at, size, link in headers]
    named = {_text(sections[names], section.name_at): section for section in sections}
    symbols, info, at = named[".symtab"], named[".nv.info"].content, 0
    while at < len(info):
        form, attribute, size = struct.unpack_from("<BBH", info, at)
        if (form, attribute) == (_HAS_CONTENT, _FRAME_SIZE):
            symbol, frame_bytes = struct.unpack_from("<Ii", info, at + 4)
            (name_at,) = struct.unpack_from("<I", symbols.content, symbol * _SYMBOL_BYTES)
            yield _text(sections[symbols.link], name_at), frame_bytes
        at += 4 + (size if form == _HAS_CONTENT else 0)


def _text(strings: _Section, at: int) -> str:
    return strings.content[at : strings.content.index(0, at)].decode()
