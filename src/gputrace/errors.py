"""The one family of exceptions that gputrace raises on purpose."""

from __future__ import annotations

from os import PathLike, fspath


class GputraceError(Exception):
    """Bad usage or input: what it concerns, what is wrong, and what to do about it."""

    def __init__(self, cause: str, remedy: str, path: str | PathLike[str] | None = None) -> None:
        self.cause, self.remedy = cause, remedy
        self.path = None if path is None else fspath(path)
        # All three go to the base class, so that the error survives pickling between workers.
        super().__init__(cause, remedy, self.path)

    def __str__(self) -> str:
        subject = f"{self.path}: " if self.path else ""
        return f"{subject}{self.cause}\n{self.remedy}"


class InputError(GputraceError):
    """A source is missing, damaged, foreign or too new."""


class OutputError(GputraceError):
    """An output cannot be written, or would replace something of another kind."""


class UsageError(GputraceError):
    """An argument, a setting or a query is wrong."""


class CaptureError(GputraceError):
    """A program cannot be recorded."""
