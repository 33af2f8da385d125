"""The command line. Commands are thin, and import the library only when they run."""

from __future__ import annotations

import logging
import sys
from importlib import import_module

from gputrace.cli.app import app
from gputrace.errors import GputraceError
from gputrace.text import printable

# Each module adds its commands to `app`; this is their order in the help.
_COMMAND_MODULES = ("capture", "ingest", "reports", "export")
for _module in _COMMAND_MODULES:
    import_module(f"gputrace.cli.{_module}")

_BAD_INPUT = 2


class _Messages(logging.Handler):
    """The library's log as lines on stderr: info as it is, warnings labelled."""

    def emit(self, record: logging.LogRecord) -> None:
        label = "warning: " if record.levelno == logging.WARNING else ""
        print(label + printable(record.getMessage(), keep_lines=True), file=sys.stderr)


def main() -> None:
    log = logging.getLogger("gputrace")
    log.handlers, log.propagate = [_Messages()], False
    log.setLevel(logging.INFO)
    try:
        app(prog_name="gputrace")
    except GputraceError as error:
        print(f"error: {printable(str(error), keep_lines=True)}", file=sys.stderr)
        sys.exit(_BAD_INPUT)
