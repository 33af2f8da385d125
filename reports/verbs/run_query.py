"""Run a report or a user's query, and send it to an output."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from pathlib import Path

from gputrace.errors import UsageError
from gputrace.reports.engine import report_files, source_lines
from gputrace.reports.engine.kept_results import KeptResults
from gputrace.reports.engine.query import Query
from gputrace.reports.engine.session import Session
from gputrace.reports.output import Output
from gputrace.sql import catalog
from gputrace.sql.quoting import literal
from gputrace.text import printable

_SAMPLING_FAULTS = """
    select message, code, sum(count)::BIGINT from diagnostics
    where starts_with(code, 'pc_') and severity = 'warning' group by all order by all
"""

log = logging.getLogger(__name__)


def warn_of_loss(session: Session, said: set[str]) -> None:
    """A result from a trace with lost records or distorted times must not look whole.

    `said` has the warnings that were given already, which a program's next query does not repeat.
    """
    for row in session.records(catalog.get("exports", "caveats").text):
        lead = "this trace is incomplete. " if row["is_error"] else ""
        if (warning := f"{lead}{row['message']} [{row['code']}: {row['count']:,}]") not in said:
            said.add(warning)
            log.warning("%s", warning)


def _script(session: Session, sql: str) -> Query | None:
    if sql.encode(errors="replace").decode() != sql:
        raise UsageError("the query is not valid UTF-8", "Check the terminal's encoding.")
    return session.script(sql)


def query_rows(session: Session, sql: str) -> Query:
    if (query := _script(session, sql)) is None:
        raise UsageError("the SQL has no result", "End it with a SELECT.")
    return query.limit(session.filters.top)


def report_rows(
    session: Session,
    report: catalog.SqlFile,
    lead: str = "",
    source_folders: Sequence[Path] | None = None,
) -> Query:
    """The report's result, run once and kept. An empty one says why, after `lead`."""
    if "line_costs(" in report.text:
        source_lines.provide(session, source_folders)
    if "sampled_lines" in report.text:
        source_lines.provide_sampled(session, source_folders)
    if report.name in catalog.paths("reports") and report == catalog.get("reports", report.name):
        is_possible = report.only_if is None or session.query(report.only_if).limit(1).rows()
        sql = report.text if is_possible else f"from (\n{report.text}\n) limit 0"
        rows = KeptResults(session).report(sql, session.filters.top)
    else:
        rows = query_rows(session, report.text).kept()
    if not rows.limit(1).rows():
        filtered = " The filters may have left it out." if session.filters.narrows else ""
        log.info("%s%s%s", lead, report.when_empty or "The report has no rows.", filtered)
    return rows


def write_report(session: Session, report: catalog.SqlFile, output: Output) -> None:
    rows = report_rows(session, report)
    output.write_result(rows)
    if report.name == "stalls" and rows.limit(1).rows():
        _explain_stalls(session)


def _explain_stalls(session: Session) -> None:
    log.info(
        "A stall lands on the first use of a value, not on its load. At a barrier, just after it."
    )
    for message, code, count in session.rows(_SAMPLING_FAULTS):
        log.warning("%s [%s: %s]", message, code, f"{count:,}")


def report_list() -> Query:
    reports = report_files.all_reports()
    rows = ", ".join(f"({literal(name)}, {literal(reports[name].purpose)})" for name in reports)
    return Query(Session(str).connection, f"from (values {rows}) as _(name, answers)")


def write_query(session: Session, sql: str, output: Output) -> None:
    """All statements run; the last one's result, if it has one, is written with exact values."""
    if (query := _script(session, sql)) is None:
        return
    if list(query.schema) == ["explain_key", "explain_value"] and output.is_for_people:
        output.write_text(lambda _: (printable(plan, keep_lines=True) for _, plan in query.rows()))
    else:
        output.write_result(query.limit(session.filters.top), exact=True)
