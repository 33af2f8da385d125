"""The names of a recording's files, and the folder that holds its spools meanwhile."""

from __future__ import annotations

import fcntl
import itertools
import logging
import os
import re
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from gputrace.capture.settings import RANK_VARIABLES, WORLD_SIZE_VARIABLES, first_set
from gputrace.capture.spool import find_spools, spool_folder
from gputrace.errors import OutputError, UsageError
from gputrace.locks import open_locked

_PLACEHOLDER = re.compile(r"\{(\w*)\}")
_PLACEHOLDERS = ("host", "pid", "rank", "window")

log = logging.getLogger(__name__)


class OutputName:
    """An output path whose name may hold {host}, {pid}, {rank} and {window}."""

    def __init__(self, path: Path, *, has_windows: bool) -> None:
        used = set(_PLACEHOLDER.findall(path.name))
        if used - set(_PLACEHOLDERS) or _PLACEHOLDER.search(str(path.parent)) or not path.name:
            raise UsageError(
                "this is no name for the output",
                "The file's name, but not its folder, may hold {host}, {pid}, {rank} and {window}.",
                path,
            )
        if _is_one_of_several_ranks() and not used & {"rank", "pid", "host"}:
            path = path.with_stem(path.stem + ".rank{rank}")
        if has_windows and "window" not in used:
            path = path.with_stem(path.stem + ".{window}")
        self._path = path

    def of(self, process: Mapping[str, object], window: int = 0) -> Path:
        values = {"rank": 0, **_own_values(), **process, "window": f"{window:04}"}
        return self._filled(values)

    def spool_folder(self) -> Path:
        return spool_folder(self._filled({"rank": "all", **_own_values(), "window": "all"}))

    def _filled(self, values: Mapping[str, object]) -> Path:
        def fill(match: re.Match[str]) -> str:
            return re.sub(r"[^\w.-]", "_", str(values[match[1]]))

        return self._path.with_name(_PLACEHOLDER.sub(fill, self._path.name))


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Have an empty spool folder to oneself. Spools that a crash left there are moved aside."""
    try:
        descriptor = _lock(folder)
        if find_spools(folder):
            names = (folder.with_suffix(f".old{n}.spool") for n in itertools.count(1))
            aside = folder.rename(next(name for name in names if not name.exists()))
            log.warning("an unfinished recording was moved to %s, where ingest reads it", aside)
            os.close(descriptor)
            descriptor = _lock(folder)
        clear(folder)
    except BlockingIOError as error:
        raise OutputError(
            "another gputrace is recording into this folder",
            "Name another output with -o, or put {rank} or {pid} in the name.",
            folder,
        ) from error
    except OSError as error:
        raise OutputError(
            f"cannot be made: {error.strerror}",
            "Check the folder's free space and permissions, or name another output with -o.",
            folder,
        ) from error
    try:
        yield
    finally:
        if folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()
        os.close(descriptor)


def clear(folder: Path) -> None:
    """Remove what agents and the recorder put in a spool folder, and nothing else."""
    for path in [*folder.glob("*.*.*.spool"), folder / "signals", folder / "stop"]:
        path.unlink(missing_ok=True)


def is_being_written(spool: Path) -> bool:
    with spool.open("rb") as stream:
        try:
            fcntl.lockf(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:  # other errors mean that the file system has no locks
            return isinstance(error, BlockingIOError | PermissionError)
    return False


def _lock(folder: Path) -> int:
    def make() -> int:
        folder.mkdir(exist_ok=True)
        return os.open(folder, os.O_RDONLY)

    return open_locked(folder, make)


def _own_values() -> dict[str, object]:
    rank = first_set(RANK_VARIABLES)
    return {"host": socket.gethostname(), "pid": os.getpid()} | ({"rank": rank} if rank else {})


def _is_one_of_several_ranks() -> bool:
    """As in `srun gputrace record ...`, where every rank has a recorder of its own."""
    world_size = first_set(WORLD_SIZE_VARIABLES) or ""
    return first_set(RANK_VARIABLES) is not None and world_size.isdecimal() and int(world_size) > 1
