"""A progress bar on stderr, for work that turns out to be long."""

from __future__ import annotations

import logging
import sys
import threading
import time
from typing import TYPE_CHECKING, Self

from gputrace.text import printable

if TYPE_CHECKING:
    from rich.progress import Progress as RichProgress

_PATIENCE_S = 0.7


class Progress:
    """Shows nothing off a terminal, under `-q`, in library use, or for work that is soon done."""

    def __init__(self, description: str, total: float = 1.0) -> None:
        self._description, self._total = printable(description), total
        self._wanted = sys.stderr.isatty() and logging.getLogger("gputrace").isEnabledFor(
            logging.INFO
        )
        self._began, self._done = time.monotonic(), 0.0
        self._bar: RichProgress | None = None
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def advance(self, amount: float) -> None:
        with self._lock:
            self._done += amount
            if self._wanted and time.monotonic() - self._began > _PATIENCE_S:
                self._bar = self._bar or self._start()
                self._bar.update(self._bar.task_ids[0], completed=self._done)

    def _start(self) -> RichProgress:
        from rich import progress
        from rich.console import Console

        bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        bar.add_task(self._description, total=self._total)
        bar.start()
        return bar
