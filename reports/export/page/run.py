"""What the page and the viewer's overview show of one run."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gputrace import units
from gputrace.reports.engine.filters import Filters
from gputrace.reports.engine.query import Query
from gputrace.reports.engine.session import Session
from gputrace.reports.export.page import stalls, tables
from gputrace.reports.export.queries import define, keep_as, query
from gputrace.reports.timeline import index
from gputrace.reports.verbs import analyze
from gputrace.sql import catalog

Record = dict[str, Any]

_READ = ("breakdown", "categories", "ranks", "roofline", "steps")  # by the overview

# The reports that are tabs, if they have rows.
TABS = {
    "hang": "Hang", "kernels": "Kernels", "idle": "Idle", "ranges": "Ranges",
    "operators": "Operators", "copies": "Copies", "api": "API calls", "syncs": "Waits",
    "steps": "Steps", "collectives": "Collectives", "ranks": "Ranks", "breakdown": "GPUs",
    "roofline": "Roofline", "counters": "Counters", "stalls": "Stalls",
    "diagnostics": "Diagnostics",
}  # fmt: skip
USUAL_TABS = [name for name in TABS if name not in ("hang", "stalls")]


@dataclass(frozen=True)
class RunContent:
    overview: Record
    labels: dict[str, str]
    filters: list[str]
    caveats: list[Record]
    headline: str
    steady_state: Record | None
    findings: list[Record]
    breakdown: list[Record]
    charts: dict[str, list[Record]]  # by the name of what draws it in `charts.js`
    categories: list[Record]
    hang: list[Record]  # what was running or waiting when a hung run ended
    stalls: list[stalls.Listing]


def gather(
    session: Session, also_read: Iterable[str] = (), source_folders: Sequence[Path] | None = None
) -> RunContent:
    """`also_read` names more reports to keep as `report_NAME`, as they share work with its own.

    Source text comes from below `source_folders`, or else the current folder.
    """
    analysis = analyze.Analysis(session)
    texts = {name: catalog.get("reports", name).text for name in (*_READ, *also_read)}
    session.share([], results=texts.values())
    for name, text in texts.items():
        keep_as(f"report_{name}", session.result(text))
    define(session, "page_owners", kept=True)
    [overview] = query(session, "page_overview").records()
    charts = {name: query(session, f"page_{name}").records() for name in ("steps", "roofline")}
    return RunContent(
        overview=overview,
        labels=json.loads(overview["labels"] or "{}"),
        filters=_described(session.filters),
        caveats=query(session, "caveats").records(),
        headline=" ".join(analysis.lead),
        steady_state=analysis.steady_state,
        findings=analysis.findings.limit(session.filters.top).records(),
        breakdown=query(session, "page_breakdown").records(),
        charts={name: points for name, points in charts.items() if points},
        categories=session.records("from report_categories where total_ns > 0 limit 8"),
        hang=index.hang(session).select("*", "where state = 'running' limit 8").records(),
        stalls=stalls.listings(session, source_folders or [Path.cwd().resolve()]),
    )


def charts(content: RunContent) -> list[Record]:
    """Each is drawn in the element of its `id`."""
    return [
        {"id": f"chart-{name}", "type": name, "points": points}
        for name, points in content.charts.items()
    ]


def tabs(session: Session, most_rows: int) -> dict[str, tuple[str, tables.Table]]:
    """By report, its title and its rows. It follows `gather` of the `USUAL_TABS`."""
    found = {}
    for name, title in TABS.items():
        if name == "stalls" and not session.rows("from pc_samples limit 1"):
            continue
        report = catalog.get("reports", name)
        if name not in USUAL_TABS:
            rows = index.hang(session) if name == "hang" else session.query(report.text)
            keep_as(f"report_{name}", rows)
        rows = Query(session.connection, f"from report_{name}")
        table = tables.build(rows, report, tables.View(rows=most_rows))
        for row in table.rows:  # a page has no source text
            row.link = None if row.link and row.link.location else row.link
        if table.total > (name in ("ranks", "breakdown")):
            found[name] = title, table
    return found


def _described(filters: Filters) -> list[str]:
    times = {"from": filters.from_ns, "until": filters.to_ns}
    return [
        *([] if filters.range is None else [f"range {filters.range}"]),
        *(f"{word} {units.duration(ns)}" for word, ns in times.items() if ns is not None),
        *(["steady steps"] if filters.given.get("steady") else []),
        *(f"device {device}" for device in filters.devices),
        *(f"rank {rank}" for rank in filters.ranks),
    ]
