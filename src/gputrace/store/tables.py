"""The SQL that reads a store's tables across its runs."""

from __future__ import annotations

import json
import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from gputrace.errors import InputError
from gputrace.formats.manifest import Manifest, file_checksum, read_manifest
from gputrace.reports.engine.session import Session
from gputrace.reports.engine.tables import Derive, TableSource, dataset_tables, table_sql
from gputrace.sql import catalog
from gputrace.sql.quoting import literal, no_rows, read_parquet
from gputrace.store import layout
from gputrace.store.layout import StoredRun

log = logging.getLogger(__name__)

_RUN_COLUMNS = {
    "run_id": "BIGINT", "name": "VARCHAR", "labels": "VARCHAR", "added_at": "TIMESTAMP",
    "source_format": "VARCHAR", "start_ns": "BIGINT", "end_ns": "BIGINT", "duration_ns": "BIGINT",
    "complete": "BOOLEAN", "gputrace_version": "VARCHAR", "devices": "VARCHAR", "gpus": "BIGINT",
    "step_name": "VARCHAR", "steps": "BIGINT", "replayed": "BOOLEAN", "problem": "VARCHAR",
    "pruned": "BOOLEAN", "accepted": "VARCHAR",
}  # fmt: skip


def store_tables(runs: Sequence[StoredRun], derive: Derive | None = None) -> TableSource:
    """Every table of these runs, with `run_id` first. Pruned runs have only their summaries."""

    @cache
    def manifests() -> dict[int, Manifest]:
        return {run.run_id: read_manifest(run.dataset) for run in runs if not run.pruned}

    def read(table: str) -> str:
        if table == "runs":
            return _runs_table(runs)
        if table == "measures":
            return _measures_table(runs)
        with _store_remedy(runs):
            return table_sql(table, manifests(), derive)

    return read


def run_tables(run: StoredRun, derive: Derive | None = None) -> TableSource:
    """The tables of one run's dataset."""
    with _store_remedy([run]):
        tables = dataset_tables(run.dataset, derive)
    return _store_remedy([run])(tables)


@contextmanager
def _store_remedy(runs: Sequence[StoredRun]) -> Iterator[None]:
    """Ingesting a source again does not mend a stored run, as the store has that source already."""
    try:
        yield
    except InputError as error:
        if not (error.path or "").endswith(layout.DATASET):  # such as a lost connection
            raise
        run = next((run for run in runs if not run.pruned and error.path == str(run.dataset)), None)
        if run is None or "newer" in error.cause:
            raise
        remove = f"gputrace store remove {run.backend.location} {run.run_id}"
        remedy = (
            f"If run {run.run_id} was just pruned, try again. If not, restore it from a copy, "
            f"or drop it with `{remove}`."
        )
        if run.backend.is_remote:
            remedy += " If only this local copy is damaged, delete it."
        raise InputError(error.cause, remedy, error.path) from error


def _measures_table(runs: Sequence[StoredRun]) -> str:
    """It has every column of today's summaries, with NULL where an older one lacks it."""
    columns = catalog.get("compare", "measure").columns
    queries = [no_rows({"run_id": "BIGINT"} | {each.name: each.type for each in columns})]
    bundles = _usable_bundles(runs)
    bundled = {run.run_id for held in bundles.values() for run in held}
    if single := [run for run in runs if run.run_id not in bundled]:
        run_id = f"{[run.run_id for run in single]}[file_index::BIGINT + 1]::BIGINT"
        files = read_parquet(map(checked_summary, single), "union_by_name = true")
        queries.append(f"select {run_id} as run_id, * from {files}")
    if bundles:
        wanted = f"select unnest('{sorted(bundled)}'::BIGINT[])"
        files = read_parquet(bundles, "union_by_name = true")
        queries.append(f"from {files} where run_id in ({wanted})")
    return " union all by name ".join(queries)


def _usable_bundles(runs: Sequence[StoredRun]) -> dict[Path, list[StoredRun]]:
    """A bundle is only a copy, so the runs' own files stand in for one that is gone or damaged."""
    by_key = defaultdict(list)
    for run in runs:
        if run.bundle:
            by_key[run.bundle].append(run)
    usable = {}
    for key, held in by_key.items():
        if (len(held) > 1 or held[0].backend.is_remote) and (
            file := held[0].backend.local_copy(key)
        ).is_file():
            _, _, checksum = file.stem.rpartition("-")
            if "-" not in file.stem or checksum == file_checksum(file):
                usable[file] = held
            else:
                log.warning("%s/%s is damaged, and can be deleted", held[0].backend.location, key)
    return usable


def checked_summary(run: StoredRun) -> Path:
    file, expected = run.summary_file, run.summary_checksum
    if not file.is_file() or (expected and expected != file_checksum(file)):
        raise layout.damaged(run.backend, run.run_id, "summary")
    return file


def _runs_table(runs: Sequence[StoredRun]) -> str:
    def row(run: StoredRun) -> dict[str, Any]:
        span = None if run.start_ns is None or run.end_ns is None else run.end_ns - run.start_ns
        made = {"labels": json.dumps(run.labels), "duration_ns": span, "complete": not run.problem}
        return {name: made[name] if name in made else getattr(run, name) for name in _RUN_COLUMNS}

    rows, shape = json.dumps(list(map(row, runs))), json.dumps([_RUN_COLUMNS])
    return f"select unnest(from_json({literal(rows)}, {literal(shape)}), recursive := true)"


def conditions(session: Session) -> dict[str, Any]:
    return session.records(catalog.get("compare", "conditions").text)[0]


def health(session: Session) -> dict[str, Any]:
    """Empty for a run with no samples of NVML."""
    file = catalog.get("compare", "health")
    has_samples = session.rows(f"{file.only_if} limit 1")
    return session.records(file.text)[0] if has_samples else {}
