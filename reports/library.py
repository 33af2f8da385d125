"""Find reports by name."""

from __future__ import annotations

import difflib
from pathlib import Path

from gputrace.errors import InputError, UsageError
from gputrace.sql import catalog


def _paths() -> dict[str, Path]:
    return {name.replace("_", "-"): path for name, path in catalog.paths("reports").items()}


def all_reports() -> dict[str, catalog.SqlFile]:
    return {name: read(path) for name, path in _paths().items()}


def find(name: str) -> catalog.SqlFile:
    """A report by its name, or by the path of its file."""
    if name.endswith(".sql"):
        return read(Path(name))
    paths = _paths()
    if path := paths.get(name.replace("_", "-")):
        return read(path)
    near = difflib.get_close_matches(name, paths, 1)
    hint = f"Did you mean {near[0]}? " if near else ""
    if Path(name).exists():
        hint = "The report's name comes first: gputrace report NAME SOURCE. "
    raise UsageError(
        f"there is no report named {name!r}", f"{hint}`gputrace report --list` names all."
    )


def read(path: Path) -> catalog.SqlFile:
    try:
        return catalog.load(path)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", "Check the path.", path) from error
    except UnicodeDecodeError as error:
        raise InputError("it is not UTF-8 text", "Save the SQL as UTF-8.", path) from error
