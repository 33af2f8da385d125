"""Put all that a timeline draws into the database `timeline`, which the caller has attached.

Its tables are `names`, `tracks`, `lanes`, `points` and `level_0`, from `sql/viewer/index/`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from gputrace.reports.engine.query import Query
from gputrace.reports.engine.session import Session
from gputrace.sql import catalog
from gputrace.sql.quoting import no_rows

LANES_PER_TRACK = 64

# What is made, from which file, and about what part of the work it is.
_STAGES = (
    ("temp table timeline_gaps", "timeline_gaps", 0.15),
    ("temp view timeline_events", "timeline_events", 0),
    ("temp table timeline_values", "timeline_values", 0.02),
    ("table timeline.names", "timeline_names", 0.1),
    ("table timeline.tracks", "timeline_tracks", 0.1),
    ("table timeline.level_0", "timeline_bars", 0.6),
    ("table timeline.lanes", "timeline_lanes", 0.02),
    ("table timeline.points", "timeline_points", 0.01),
)


def text_of(name: str) -> str:
    return catalog.get("viewer", name).text


def build(session: Session, advance: Callable[[float], None] = lambda _: None) -> None:
    """`advance` is told of each part of the work that is done. The parts add up to 1."""
    _create("temp table timeline_hang", hang(session))
    for target, file, part in _STAGES:
        _create(target, session.query(text_of(file)))
        advance(part)
    session.connection.execute(
        "drop view timeline_events; drop table timeline_gaps; drop table timeline_values"
    )


def hang(session: Session) -> Query:
    """The report `hang`, which is not worked out if all work finished."""
    report = catalog.get("reports", "hang")
    if session.rows("select 1 from gpu_ops where status = 'unfinished' limit 1"):
        return session.query(report.text)
    return Query(session.connection, no_rows({each.name: each.type for each in report.columns}))


def tracks(session: Session) -> list[dict[str, Any]]:
    joined = "from timeline.tracks left join timeline.lanes using (track) order by track"
    return Query(session.connection, joined).records()


def _create(target: str, rows: Query) -> None:
    Query(rows.connection, f"create or replace {target} as\n{rows.sql}\n").rows()
