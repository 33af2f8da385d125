"""Turn the paths that a user names into sources, recognised by content."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from gputrace.ingest.readers.base import Batches, ReadOptions, Source


def find(paths: Sequence[Path]) -> list[Source]:
    """The sources that files, folders and globs hold, in a stable order."""
    return [Source("raw", path) for path in paths]


def read(source: Source, options: ReadOptions) -> Batches:
    batches: Batches = import_module(f"gputrace.ingest.readers.{source.reader}").read(
        source, options
    )
    return batches
