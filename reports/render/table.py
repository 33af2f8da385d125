"""Lay text out as a table that fits the terminal and loses no column.

If the columns are too wide, long texts get a line of their own, and then the last columns move
to a line of `title value` pairs under each row. Rows may come in batches, for output that streams.
"""

from __future__ import annotations

import os
import shutil
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TextIO

from gputrace.text import printable

BOLD, DIM, RED, YELLOW = "1", "2", "31", "33"
_SHORT_TEXT = 18  # a text column is never made narrower than this
_SHORT_PINNED_TEXT = 32  # room for `[copy pageable to device memory]`
_MOST_LINES = 4
_FOLD_INDENT = "    "


@dataclass(frozen=True)
class Screen:
    width: int | None = None  # None is no limit
    colour: bool = False

    @staticmethod
    def of(stream: TextIO) -> Screen:
        terminal = stream.isatty()
        sized = terminal or os.environ.get("COLUMNS", "").isdecimal()
        coloured = (terminal and os.environ.get("TERM") != "dumb") or os.environ.get("FORCE_COLOR")
        width = max(40, shutil.get_terminal_size().columns) if sized else None
        return Screen(width, bool(coloured) and not os.environ.get("NO_COLOR"))

    def paint(self, text: str, style: str | None) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if self.colour and style and text else text

    def paragraph(self, text: str, style: str | None = None) -> Iterator[str]:
        for line in textwrap.wrap(printable(text), self.width or 100):
            yield self.paint(line, style)


class Column(NamedTuple):
    title: str
    is_text: bool = False  # text is aligned left, and numbers right
    pinned: bool = False  # never moved under the row


class Row(NamedTuple):
    cells: Sequence[str]
    styles: dict[int, str] | None = None  # by column


def rgb(argb: int) -> str:
    return f"38;2;{argb >> 16 & 255};{argb >> 8 & 255};{argb & 255}"


class Table:
    def __init__(
        self, columns: Sequence[Column], screen: Screen, *, hide_empty: bool = True
    ) -> None:
        self._columns = [column._replace(title=printable(column.title)) for column in columns]
        self._screen = screen
        self._needed = [0 if hide_empty else 1] * len(columns)
        self._widths: dict[int, int] = {}
        self._folded: list[int] = []
        self._gap = 2

    def lines(self, rows: Sequence[Row]) -> Iterator[str]:
        """A batch of rows; the header comes first, and again whenever the layout must change."""
        rows = [Row([printable(cell) for cell in row.cells], row.styles) for row in rows]
        for index, cells in enumerate(zip(*(row.cells for row in rows), strict=True)):
            self._needed[index] = max(self._needed[index], *map(_width, set(cells)))
        before = self._widths
        self._fit()
        if self._widths != before:
            titles = [column.title for column in self._columns]
            yield from self._aligned(Row(titles, dict.fromkeys(self._widths, BOLD)))
        for row in rows:
            yield from self._aligned(row)
            if self._folded:
                yield from self._pairs(row)

    def _fit(self) -> None:
        wanted = {
            index: max(needed, _width(self._columns[index].title))
            for index, needed in enumerate(self._needed)
            if needed
        }
        self._widths, self._folded, self._gap = wanted, [], 2
        limit = self._screen.width
        if limit is None or sum(wanted.values()) + 2 * (len(wanted) - 1) <= limit:
            return
        texts = [index for index in wanted if self._columns[index].is_text]
        least = wanted | {index: min(wanted[index], self._narrowest(index)) for index in texts}
        # A second long text would never be readable beside the first.
        for index in [index for index in texts if wanted[index] > _SHORT_TEXT][1:]:
            if not self._columns[index].pinned:
                self._fold(least, index)
        for index in reversed(list(least)[1:]):
            if sum(least.values()) + len(least) - 1 > limit and not self._columns[index].pinned:
                self._fold(least, index)
        roomy = sum(wanted[index] for index in least) + 2 * (len(least) - 1) <= limit
        self._gap = 2 if roomy or sum(least.values()) + 3 * len(least) <= limit else 1
        spare = limit - sum(least.values()) - self._gap * (len(least) - 1)
        for index in least:
            extra = max(0, min(spare, wanted[index] - least[index]))
            least[index], spare = least[index] + extra, spare - extra
        self._widths = least

    def _narrowest(self, index: int) -> int:
        column = self._columns[index]
        return max(_SHORT_PINNED_TEXT if column.pinned else _SHORT_TEXT, len(column.title))

    def _fold(self, widths: dict[int, int], index: int) -> None:
        del widths[index]
        self._folded = sorted([*self._folded, index])

    def _aligned(self, row: Row) -> Iterator[str]:
        line, used, start = "", 0, 0
        for index, width in self._widths.items():
            cell, style = row.cells[index], row.styles.get(index) if row.styles else None
            length = _width(cell)
            if length > width:
                # Rather than break a text, move it left on a line of its own.
                begin = min(start, max(len(_FOLD_INDENT), (self._screen.width or 0) - length))
                if begin < start and line:
                    yield line
                    line, used = "", 0
                for piece in self._wrapped(cell, begin):
                    yield line + " " * (begin - used) + self._screen.paint(piece, style)
                    line, used = "", 0
            elif cell:
                begin = start if self._columns[index].is_text else start + width - length
                line += " " * (begin - used) + self._screen.paint(cell, style)
                used = begin + length
            start += width + self._gap
        if line or not any(row.cells):
            yield line

    def _wrapped(self, text: str, start: int) -> list[str]:
        room = max(_SHORT_TEXT, (self._screen.width or 0) - start)
        room = room * len(text) // _width(text)  # wide characters take two places
        return textwrap.wrap(
            text[: 2 * _MOST_LINES * room], room, max_lines=_MOST_LINES, placeholder="…"
        ) or [""]

    def _pairs(self, row: Row) -> Iterator[str]:
        room = (self._screen.width or 0) - len(_FOLD_INDENT)
        lines: list[str] = []
        for index in self._folded:
            if cell := row.cells[index]:
                pair = f"{self._columns[index].title} {cell}"
                if lines and _width(lines[-1]) + 2 + _width(pair) <= room:
                    lines[-1] += f"  {pair}"
                else:
                    lines += self._wrapped(pair, len(_FOLD_INDENT))
        for line in lines:
            yield _FOLD_INDENT + self._screen.paint(line, DIM)


def _width(text: str) -> int:
    # Below the combining marks, every printable character takes one place.
    if text.isascii() or max(text) < "\u0300":
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
