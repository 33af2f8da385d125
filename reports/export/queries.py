"""Run the files of `sql/exports/`."""

from __future__ import annotations

from gputrace.reports.query import Query
from gputrace.reports.session import Session
from gputrace.sql import catalog


def query(session: Session, name: str) -> Query:
    return session.query(catalog.get("exports", name).text)


def define(session: Session, name: str, *, kept: bool = False) -> None:
    """Let later files read this one by its name. One that is `kept` runs once, now."""
    kind = "table" if kept else "view"
    sql = query(session, name).select().sql
    session.rows(f"create or replace temp {kind} {name} as {sql}")
