"""One run, opened: the verbs of the command line, returning Polars frames."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, Unpack

from gputrace.api import ingestion
from gputrace.api.ingestion import PathName, Sources
from gputrace.ingest.settings import Settings
from gputrace.reports import analyze, library, standard, summary, trace
from gputrace.reports.filters import Filters
from gputrace.reports.render import summary as summary_text
from gputrace.reports.render.table import Screen
from gputrace.reports.session import Session, dataset_tables
from gputrace.schema import dataset

if TYPE_CHECKING:
    import polars as pl

    from gputrace.ingest.readers.base import Source


class FilterOptions(TypedDict, total=False):
    range: str | None
    from_: int | str | None
    to: int | str | None
    device: int | Sequence[int] | None
    rank: int | Sequence[int] | None
    top: int | None
    step: str | None


class Run:
    """A dataset. Every verb takes the filters `range, from_, to, device, rank, top`, and `step`."""

    def __init__(
        self, path: Path, settings: Settings | None = None, sources: Sequence[Source] = ()
    ) -> None:
        dataset.read_manifest(path)
        self.path = path.absolute()
        self._settings = settings or Settings(path.stem)
        self._sources = sources  # of a run that was opened through the cache

    def sql(self, query: str, **filters: Unpack[FilterOptions]) -> pl.DataFrame:
        return standard.query_rows(self._session(filters), query).frame()

    def report(self, name: str, **filters: Unpack[FilterOptions]) -> pl.DataFrame:
        """A report by its name, or by the path of a `.sql` file."""
        return standard.report_rows(self._session(filters), library.find(name)).frame()

    def analyze(self, **filters: Unpack[FilterOptions]) -> pl.DataFrame:
        """What to fix first: findings with `code, cost_ns, evidence, remedy, query`."""
        return analyze.findings(self._session(filters)).frame()

    def summary(self, *, raw: bool = False, **filters: Unpack[FilterOptions]) -> pl.DataFrame:
        return summary.table(self._session(filters, raw=raw)).frame()

    def trace(self, *, raw: bool = False, **filters: Unpack[FilterOptions]) -> pl.DataFrame:
        return trace.table(self._session(filters, raw=raw)).frame()

    def export(self, form: str, output: PathName, **filters: Unpack[FilterOptions]) -> Path:
        """Write the run as `raw`, `html`, `perfetto` or `duckdb`."""
        from gputrace.api.exports import export_run

        return export_run(self, form, Path(output), filters)

    def _session(self, filters: FilterOptions, *, raw: bool = False, warn: bool = True) -> Session:
        """Each verb has a connection of its own, so none sees another's state."""
        session = Session(
            dataset_tables(self.path),
            Filters.of(**filters),
            jobs=self._settings.jobs,
            memory_limit=self._settings.memory_limit,
        )
        if raw:
            session.set_variable("raw", True)
        if warn:
            standard.warn_of_loss(session)
        return session

    def __str__(self) -> str:
        rows = summary.records(self._session({}), summary.ROWS)
        return "\n".join(summary_text.text(*rows, Screen()))

    def __repr__(self) -> str:
        return f"<gputrace.Run {self.path}>"

    def _repr_html_(self) -> str:
        rows = summary.records(self._session({}), summary.ROWS)
        return "\n".join(summary_text.html(*rows))


def open(
    source: Sources,
    *,
    salvage: bool = False,
    jobs: int | None = None,
    memory_limit: int | str | None = None,
) -> Run:
    """Open a dataset, or any trace; one that was not ingested goes through the cache folder."""
    paths = ingestion.as_paths(source)
    settings = ingestion.settings_for(paths, salvage=salvage, jobs=jobs, memory_limit=memory_limit)
    if len(paths) == 1 and ingestion.is_meant_as_dataset(paths[0]):
        return Run(paths[0], settings)
    from gputrace.ingest.cache import cached_dataset
    from gputrace.ingest.sources import find

    sources = find(paths)
    return Run(cached_dataset(sources, settings), settings, sources)
