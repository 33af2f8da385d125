"""Build a dataset: stage each source, then transform each process, then describe the run."""

from __future__ import annotations

import json
import logging
import tempfile
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TypeVar

import polars as pl

from gputrace import machine
from gputrace.files import atomic_output
from gputrace.ingest import sources as known_sources
from gputrace.ingest.facts import Facts
from gputrace.ingest.parts import Parts, write_table
from gputrace.ingest.process import ProcessTask, transform
from gputrace.ingest.readers.base import ReadOptions, Source
from gputrace.ingest.settings import Settings
from gputrace.ingest.shelf import Budget, Workspace
from gputrace.ingest.staging import ROW_KINDS, StagedSource, stage
from gputrace.progress import Progress
from gputrace.schema import dataset

log = logging.getLogger(__name__)

Task = TypeVar("Task")
Result = TypeVar("Result")


def build(
    sources: Sequence[Source], target: Path, settings: Settings, budget: Budget | None = None
) -> None:
    budget = budget or Budget()
    with (
        atomic_output(target, "a gputrace dataset", dataset.is_dataset) as draft,
        tempfile.TemporaryDirectory(".partial", f".{draft.name}.", draft.parent) as scratch,
    ):
        for table in dataset.TABLES:
            (draft / table).mkdir(parents=True)
        with Progress("Reading", len(sources)) as progress:
            read = partial(_stage, Path(scratch), budget, settings, progress, len(sources) > 1)
            facts = Facts.of(_in_parallel(read, sources, settings))
        tasks = list(_tasks(facts, draft, Path(scratch), budget))
        rows = sum(task.staged.rows(table) for task in tasks for table in ROW_KINDS)
        log.debug("Transforming %s events of %s processes", f"{rows:,}", len(tasks))
        with Progress("Linking", rows) as progress:
            parts = _in_parallel(partial(transform, progress=progress.advance), tasks, settings)
        _finish(draft, parts, facts.tables(parts, settings.name, settings.labels))


def _in_parallel(
    work: Callable[[Task], Result], tasks: Sequence[Task], settings: Settings
) -> list[Result]:
    if len(tasks) < 2:
        return [work(task) for task in tasks]
    pool = ThreadPoolExecutor(settings.jobs or machine.available_cores())
    try:
        return list(pool.map(work, tasks))
    finally:
        pool.shutdown(cancel_futures=True)


def _stage(
    scratch: Path,
    budget: Budget,
    settings: Settings,
    progress: Progress,
    to_disk: bool,
    source: Source,
) -> StagedSource:
    log.debug("Reading %s as %s", source.path, source.reader)
    done = 0.0

    def report(fraction: float) -> None:
        nonlocal done
        progress.advance(fraction - done)
        done = fraction

    workspace = Workspace(scratch, budget)
    batches = known_sources.read(source, ReadOptions(settings.salvage, report))
    staged = stage(source.path, batches, workspace)
    staged.rank_hint = known_sources.rank_hint(source)
    if to_disk:
        workspace.spill()
    report(1.0)
    return staged


def _tasks(facts: Facts, draft: Path, scratch: Path, budget: Budget) -> Iterable[ProcessTask]:
    first_ids = dict.fromkeys(ROW_KINDS, 1)
    for process in facts.processes:
        yield ProcessTask(
            process=process.number,
            staged=process.staged,
            first_ids=first_ids,
            time_origin_ns=process.identity.get("time_origin_ns", 0),
            categories=process.categories(),
            dataset=draft,
            scratch=scratch,
            budget=budget,
        )
        first_ids = {
            table: first + process.staged.rows(table) for table, first in first_ids.items()
        }


def _finish(draft: Path, parts: Sequence[Parts], described: dict[str, pl.DataFrame]) -> None:
    tables = {}
    for table in dataset.TABLES:
        files = {name: rows for each in parts for name, rows in each.files.get(table, {}).items()}
        if not files:  # even an empty table has a file, so that any tool finds its columns
            rows = described.get(table, pl.DataFrame())
            write_table(rows, table, draft / table / "all.parquet")
            files = {"all.parquet": len(rows)}
        tables[table] = files
    manifest = {"format": dataset.FORMAT, "version": dataset.VERSION, "tables": tables}
    (draft / dataset.MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n")
