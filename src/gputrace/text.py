"""Text from a trace, made safe for a terminal."""

from __future__ import annotations

_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0))}
_REORDERING = {code: f"\\u{code:04x}" for code in (*range(0x202A, 0x202F), *range(0x2066, 0x206A))}
_ON_ONE_LINE = _CONTROLS | _REORDERING | {ord("\n"): "\\n", ord("\t"): "\\t"}
_ON_LINES = _ON_ONE_LINE | {ord("\n"): "\n"}


def printable(text: str, *, keep_lines: bool = False) -> str:
    """Spell out the characters that a terminal would obey."""
    if text.isprintable():
        return text
    return text.translate(_ON_LINES if keep_lines else _ON_ONE_LINE)
