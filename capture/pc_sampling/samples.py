"""Sum a spool's PC samples, and give them their lines. The binaries go no further than this."""

from __future__ import annotations

import json
import os
import pickle
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gputrace.capture import libraries
from gputrace.capture.pc_sampling.frame_sizes import frame_sizes
from gputrace.capture.spool import Chunk, layouts
from gputrace.formats.raw_file import records

_INSTRUCTION = ["cubin_crc", "name", "offset"]
_KEYS = [*_INSTRUCTION, "device", "reason"]
_LONGEST_LOOKUP_SECONDS = 60


class PcSamples:
    """Give it all of one spool. `program` is the recorded one, which may have its own libcupti."""

    def __init__(self, program: str | None) -> None:
        self._program = program
        self._cubins: set[bytes] = set()
        self._totals: pa.Table | None = None

    def keep_cubins(self, chunks: Iterable[Chunk]) -> None:
        sections = (section for chunk in chunks for section in chunk.sections)
        self._cubins.update(bytes(s.records) for s in sections if s.number == layouts.AGENT_CUBIN)

    def add(self, rows: Any, strings: pa.StringArray) -> None:
        """`rows` are the agent's records, whose string fields are positions in `strings`."""
        columns = {name: pa.array(rows[name]) for name in (*_KEYS, "samples")}
        table = pa.table(columns | {n: strings.take(columns[n]) for n in ("name", "reason")})
        if self._totals is not None:
            table = pa.concat_tables([self._totals, table])
        self._totals = _summed(table, _KEYS)

    def tables(self) -> Iterator[pa.Table]:
        if self._totals is None:
            return
        # The most sampled come first, in case time runs out.
        instructions = _summed(self._totals, _INSTRUCTION).sort_by([("samples", "descending")])
        instructions = instructions.select(_INSTRUCTION).drop_null()
        lines, failure = self._look_up(instructions)
        placed = instructions.slice(0, len(lines))
        placed = placed.append_column("file", pa.array([file for file, _ in lines], pa.string()))
        placed = placed.append_column("line", pa.array([line for _, line in lines], pa.int32()))
        samples = self._totals.join(placed, _INSTRUCTION).drop_columns("cubin_crc")
        samples = samples.join(self._local_sizes(), "name").sort_by(
            [(n, "ascending") for n in ("device", "name", "offset", "reason")]
        )
        yield samples.add_column(0, "kind", pa.repeat("pc_sample", len(samples)))
        diagnostic: dict[str, Any] = {"kind": "diagnostic", "name": "pc_lines_unresolved"}
        if failure:
            yield records([diagnostic | {"count": 1, "message": failure}])
        elif count := _count_without_lines(samples):
            yield records([diagnostic | {"name": "pc_no_lines", "count": count}])

    def _local_sizes(self) -> pa.Table:
        """Of functions with one name, the largest counts."""
        sizes = (pair for cubin in self._cubins for pair in frame_sizes(cubin).items())
        largest = dict(sorted(sizes))
        names = pa.array(largest.keys(), pa.string())
        return pa.table({"name": names, "local_bytes": pa.array(largest.values(), pa.int32())})

    def _look_up(self, instructions: pa.Table) -> tuple[list[Any], str | None]:
        """The file and line of the first so many, and what kept it from the others."""
        if not self._cubins:
            return [], None
        asked = list(zip(*(column.to_pylist() for column in instructions.columns), strict=True))
        request = pickle.dumps((libcupti_candidates(self._program), list(self._cubins), asked))
        command = [sys.executable, "-I", str(Path(__file__).with_name("lookup.py"))]
        try:
            done = subprocess.run(
                command, input=request, capture_output=True, timeout=_LONGEST_LOOKUP_SECONDS
            )
        except subprocess.TimeoutExpired as late:
            return _answers(late.stdout), "The least sampled were left out, to save time."
        except OSError as error:
            return [], f"{sys.executable}: {error.strerror}."
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        failure = (said or "libcupti crashed on a module.") if done.returncode else None
        return _answers(done.stdout), failure


def libcupti_candidates(program: str | None = None) -> list[str]:
    folders = libraries.cupti_folders(program)
    found = [str(path) for folder in folders for path in sorted(folder.glob("libcupti.so.1[23]"))]
    chosen = os.environ.get("GPUTRACE_LIBCUPTI")
    return [*([chosen] if chosen else []), *found, "libcupti.so.13", "libcupti.so.12"]


def _answers(printed: bytes | None) -> list[Any]:
    return [json.loads(line) for line in (printed or b"").split(b"\n")[:-1]]


def _summed(table: pa.Table, keys: list[str]) -> pa.Table:
    totals = table.group_by(keys).aggregate([("samples", "sum")])
    return totals.rename_columns({"samples_sum": "samples"}).select([*keys, "samples"])


def _count_without_lines(samples: pa.Table) -> int:
    functions = samples.group_by("name").aggregate([("line", "count")])
    return len(functions.filter(pc.field("line_count") == 0))
