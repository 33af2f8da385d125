"""Datasets of sources that were opened without `ingest`, in the user's cache folder."""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import gputrace
from gputrace.errors import InputError, OutputError
from gputrace.files import cache_folder
from gputrace.ingest.readers.base import Source
from gputrace.ingest.settings import Settings
from gputrace.schema import dataset

_LARGEST_CACHE_BYTES = 10 * 2**30


def fingerprint(sources: Sequence[Source], *settings: object) -> str:
    """Changes when a file of the sources does, without reading any."""
    paths = [path for source in sources for path in (source.path, *source.companions)]
    files = [
        file for path in paths for file in (sorted(path.rglob("*")) if path.is_dir() else [path])
    ]
    stats = [(file.resolve(), file.stat()) for file in files if file.exists()]
    states = [(str(file), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file, stat in stats]
    return hashlib.sha256(ascii((gputrace.__version__, states, settings)).encode()).hexdigest()[:24]


def cached_dataset(sources: Sequence[Source], settings: Settings) -> Path:
    folder = cache_folder() / "datasets"
    path = folder / f"{fingerprint(sources, settings.name, settings.salvage)}.gputrace"
    if _is_whole(path):
        with suppress(OSError):
            os.utime(path)
        return path
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        remedy = "Set GPUTRACE_CACHE to a folder that you can write, or run `gputrace ingest`."
        raise OutputError(f"the cache cannot be made: {error.strerror}", remedy, folder) from error
    from gputrace.ingest.build import build

    shutil.rmtree(path, ignore_errors=True)
    draft = path.with_name(f"{os.urandom(8).hex()}.gputrace")
    build(sources, draft, settings)
    try:
        draft.rename(path)
    except OSError:  # another process was quicker, and may be reading its copy
        shutil.rmtree(draft)
    with suppress(OSError):
        _evict(folder, keep=path)
    return path


def _is_whole(path: Path) -> bool:
    try:
        dataset.read_manifest(path)
    except InputError:
        return False
    return True


def _evict(folder: Path, keep: Path) -> None:
    """Remove the datasets that were used longest ago, until the cache is small enough."""
    total = 0
    for path in sorted(folder.glob("*.gputrace"), key=lambda path: -path.stat().st_mtime_ns):
        total += sum(file.stat().st_size for file in path.glob("*/*.parquet"))
        if total > _LARGEST_CACHE_BYTES and path != keep:
            shutil.rmtree(path, ignore_errors=True)
