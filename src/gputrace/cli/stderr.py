"""Standard error that cannot fail: a full log or a closed pipe must not end a recording."""

from __future__ import annotations

import io
import os
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class _Lossy(io.FileIO):
    def write(self, data: ReadableBuffer, /) -> int:
        try:
            return super().write(data) or len(memoryview(data))
        except OSError:
            return len(memoryview(data))


def drop_what_cannot_be_written() -> None:
    original = sys.__stderr__
    if original is None:  # it is closed, and `print` would take stdout in its place
        sys.stderr = io.StringIO()
    elif os.name == "posix":
        stream = io.BufferedWriter(_Lossy(original.fileno(), "w", closefd=False))
        sys.stderr = io.TextIOWrapper(
            stream, original.encoding, original.errors, line_buffering=True
        )
