"""How a dataset is to be built."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import gputrace

if TYPE_CHECKING:
    from gputrace.ingest.readers.base import Source


@dataclass(frozen=True)
class Settings:
    name: str
    labels: dict[str, str] = field(default_factory=dict)
    salvage: bool = False
    jobs: int | None = None
    memory_limit: int | None = None
    scheduler: str | None = None
    skip_bad: bool = False


def fingerprint(sources: Sequence[Source], *settings: object) -> str:
    """Changes when a file of the sources does, without reading any."""
    paths = [path for source in sources for path in (source.path, *source.companions)]
    files = [
        file for path in paths for file in (sorted(path.rglob("*")) if path.is_dir() else [path])
    ]
    stats = [(file.resolve(), file.stat()) for file in files if file.exists()]
    states = [(str(file), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file, stat in stats]
    return hashlib.sha256(ascii((gputrace.__version__, states, settings)).encode()).hexdigest()[:24]
