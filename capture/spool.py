"""Spools: the files that agents append to, one for each process and recording."""

from __future__ import annotations

from pathlib import Path

from gputrace.files import starts_with

MAGIC = b"GPUTSPOOL\r\n\x1a"


def is_spool(path: Path) -> bool:
    return starts_with(MAGIC)(path)


def spool_folder(output: Path) -> Path:
    """Where the spools that become `output` are kept until it is written."""
    return output.with_name(f"{output.name}.spool")


def find_spools(folder: Path) -> list[Path]:
    return sorted(filter(is_spool, folder.glob("*.spool")))
