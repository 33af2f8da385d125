"""Write a run in a form that other tools read."""

from __future__ import annotations

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from gputrace.errors import UsageError
from gputrace.reports.filters import Filters
from gputrace.schema import raw
from gputrace.sql import catalog

if TYPE_CHECKING:
    import pyarrow as pa

    from gputrace.api.run import FilterOptions, Run
    from gputrace.ingest.readers.base import Source

# Each of the others is a module of `reports/export/`, with `write(session, path)`.
FORMS = ("html", "perfetto", "raw", "duckdb")


def export_run(run: Run, to: str, output: Path, filters: FilterOptions) -> Path:
    if to not in FORMS:
        raise UsageError(f"{to!r} is not a form of export", f"Choose from {', '.join(FORMS)}.")
    if to != "raw":
        import_module(f"gputrace.reports.export.{to}").write(run._session(filters), output)
        return output
    from gputrace.capture.raw_file import write_raw

    if len(run._sources) == 1 and not Filters.of(**filters).narrows:
        write_raw(_records_of_source(run._sources[0], run._settings.salvage), output)
    else:
        write_raw(_records_of_dataset(run, filters), output)
    return output


def _records_of_source(source: Source, salvage: bool) -> Iterator[pa.Table]:
    """Straight from the reader, so even what has no row in a dataset is kept."""
    from gputrace.ingest import sources
    from gputrace.ingest.readers.base import ReadOptions, record

    if (rank := sources.rank_hint(source)) is not None:
        yield record("process", {"rank": rank}).to_arrow()
    for batch in sources.read(source, ReadOptions(salvage)):
        yield batch.to_arrow()


def _records_of_dataset(run: Run, filters: FilterOptions) -> Iterator[pa.Table | pa.RecordBatch]:
    from gputrace.capture.raw_file import records

    session = run._session(filters)
    [(source_format,)] = session.rows("select source_format from runs")
    described = {"version": raw.VERSION, "source_format": source_format}
    yield records([{"kind": "header", "attributes": described}])
    yield from session.query(catalog.get("exports", "raw").text).arrow_batches()
