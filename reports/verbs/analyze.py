"""Run every finding, and rank them by the time that they cost.

A finding is a SQL file, named for its code. Its rows have `cost_ns`, `evidence` and `remedy`, and
may have the other columns of `_OFFERED`; the costliest row is the one that is reported.
"""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from gputrace.errors import UsageError
from gputrace.reports.engine import report_files
from gputrace.reports.engine.filters import Filters
from gputrace.reports.engine.kept_results import KeptResults
from gputrace.reports.engine.query import Query
from gputrace.reports.engine.session import Session
from gputrace.reports.engine.steady import NoSteadySteps
from gputrace.reports.output import Output
from gputrace.reports.render import findings as render
from gputrace.sql import catalog
from gputrace.sql.quoting import literal

log = logging.getLogger(__name__)

_LARGE_PERCENT = 10
_NEEDED = ("cost_ns", "evidence", "remedy")
_OFFERED = (
    "code VARCHAR, cost_ns BIGINT, evidence VARCHAR, remedy VARCHAR, query VARCHAR, "
    "is_estimate BOOLEAN, process INTEGER, device INTEGER, "
    "location VARCHAR, example_id BIGINT, example_start_ns BIGINT, example_end_ns BIGINT"
)


class Analysis:
    """Of the steady steps, unless the filters choose another stretch or the run has no loop.

    `findings` has the columns of `sql/analysis/ranking.sql`, the costliest first.
    """

    def __init__(self, session: Session) -> None:
        self._whole, self._kept = session, KeptResults(session)
        paths = report_files.finding_paths()

        def ranked() -> Query:
            usual = [file.text for file in catalog.files("findings") if file.only_if is None]
            with session.parsing_ahead(usual):
                return _ranked(self._judged, paths)

        is_built_in = paths == catalog.paths("findings")
        self.findings = self._kept.get("findings", ranked) if is_built_in else ranked()

    @cached_property
    def _judged(self) -> Session:
        given = self._whole.filters.given
        if not {"steady", "range", "from_", "to"} & given.keys():
            with suppress(NoSteadySteps):
                return self._whole.filtered(Filters(given | {"steady": True}))
        return self._whole

    def _records(self, sql: str, reads: str | None = None) -> list[dict[str, Any]]:
        def compute() -> Query:
            if reads:
                self._judged.keep(reads)  # so that the planner knows how few rows it has
            return self._judged.query(sql).kept()

        return self._kept.get(("analysis", sql), compute).records()

    @cached_property
    def steady_state(self) -> dict[str, Any] | None:
        return next(iter(self._records("from steady_state")), None)

    @cached_property
    def extent(self) -> dict[str, Any]:
        return self._records("from run_extent")[0]

    @cached_property
    def lead(self) -> list[str]:
        """How long a step is, or else the run, and how busy the GPU was; then the start-up."""
        if self.steady_state:
            return render.steady_state(self.steady_state)
        return [render.whole_run(**self.extent)]

    @property
    def has_several_devices(self) -> bool:
        return bool(self._records("select distinct process, device from gpu_ops offset 1"))

    def composition(self) -> list[str]:
        """Where no finding is large: what the GPU does, and how near its limits it does that."""
        if self.findings.select("1", f"where share_percent >= {_LARGE_PERCENT}").rows():
            return []
        categories = self._records(catalog.get("analysis", "composition").text, "range_categories")
        roofs = []
        if self._records("select id from unfiltered.ranges where input_shapes is not null limit 1"):
            roofline = catalog.get("reports", "roofline").text
            roofs = self._records(f"from (\n{roofline}\n) where roof_percent is not null limit 3")
        return render.composition(categories, roofs)


def findings(session: Session) -> Query:
    return Analysis(session).findings.limit(session.filters.top)


def write(session: Session, output: Output) -> None:
    result = Analysis(session)
    shown = result.findings.limit(session.filters.top)
    (count,) = result.findings.select("count(*)").rows()[0]
    lead = [*result.lead]
    if result.extent["gpu_span_ns"] is not None:
        lead += result.composition() if output.is_for_people else []
        lead.append(render.verdict(count, is_steady=result.steady_state is not None))
    elif session.filters.narrows:
        lead.append("The filters may have left it out.")
    if not output.is_for_people:
        if not count:
            log.info("%s", " ".join(lead))
        output.write_result(shown)
        return
    several = result.has_several_devices
    show = render.markdown if output.format == "markdown" else render.text
    output.write_text(partial(show, lead, shown.records(), name_devices=several))


def _ranked(session: Session, paths: dict[str, Path]) -> Query:
    ranking = catalog.get("analysis", "ranking").text
    files = {}
    for code, path in paths.items():
        with _blamed_on(path):
            file = report_files.read(path)
            if file.only_if is None or session.select(file.only_if).limit(1).rows():
                files[code] = path, session.one_select(file.text)
    session.share([ranking, "from run_extent, steady_state"], [text for _, text in files.values()])
    session.connection.execute(f"create or replace temp table candidate_findings ({_OFFERED})")
    for code, (path, text) in files.items():
        with _blamed_on(path):
            _offer(session, code, session.result(text))
    return session.query(ranking).kept()


@contextmanager
def _blamed_on(path: Path) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(error.cause, error.remedy, error.path or path) from error


def _offer(session: Session, code: str, rows: Query) -> None:
    known = [column.split()[0] for column in _OFFERED.split(", ")][1:]
    if missing := [column for column in _NEEDED if column not in rows.schema]:
        raise UsageError(f"the finding has no {missing[0]}", f"Select {', '.join(_NEEDED)}.")
    columns = ", ".join(column for column in known if column in rows.schema)
    offered = rows.select(f"{literal(code)} as code, {columns}")
    Query(session.connection, f"insert into candidate_findings by name {offered.sql}").rows()
