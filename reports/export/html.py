"""A run, or a store with one of its runs, as one page that works offline."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from gputrace.errors import OutputError
from gputrace.files import atomic_output, starts_with
from gputrace.reports.engine.session import Session
from gputrace.reports.export.page import document, run, tables, timeline
from gputrace.reports.export.page.document import Limits
from gputrace.reports.export.page.history import History
from gputrace.store.layout import StoredRun

MOST_BYTES = 5_000_000

# These are tried in turn until the page is small enough. Real traces fit the first.
_ATTEMPTS = (
    document.ROOMY,
    Limits(bars=30_000, rows=50, table_rows=1000, characters=400, names=12),
    Limits(bars=3000, rows=15, table_rows=15, characters=200, names=3),
)


class StoreContent(NamedTuple):
    name: str
    histories: Sequence[History]  # those that failed first
    errors: dict[str, str]  # names that could not be judged, and why
    shown: StoredRun | None  # the run whose findings and timeline follow


def write(session: Session | None, path: Path, store: StoreContent | None = None) -> None:
    """A store whose runs are all pruned has no session."""
    with atomic_output(path, "a page from gputrace", starts_with(document.SIGNATURE)) as draft:
        content = run.gather(session, run.USUAL_TABS) if session else None
        if session:
            timeline.prepare(session)
        for limits in _ATTEMPTS:
            drawn = timeline.build(session, limits.bars, limits.characters) if session else None
            tabs = run.tabs(session, limits.table_rows) if session else {}
            data = {
                "timeline": drawn and drawn.data,
                "charts": (run.charts(content) if content else []) + store_charts(store, limits),
                "tables": {name: table for name, (_, table) in tabs.items()}
                | store_tables(store, limits),
            }
            shown = {"run": content, "store": store, "timeline": drawn, "tabs": tabs}
            if len(page := document.render(shown, data, limits)) < MOST_BYTES:
                draft.write_bytes(page)
                return
        raise OutputError("the page would pass 5 MB", "Narrow it with a filter or --run.", path)


def store_charts(store: StoreContent | None, limits: Limits) -> list[dict[str, Any]]:
    """Each is drawn in the element of its `id`."""
    return [
        {"id": f"chart-{number}-{place}", "type": "trend", "runs": history.runs, **trend}
        for number, history in enumerate(store.histories[: limits.names] if store else ())
        for place, trend in enumerate(history.trends)
    ]


def store_tables(store: StoreContent | None, limits: Limits) -> dict[str, tables.Table]:
    """Each is shown in the element whose `data-table` is its key."""
    return {
        f"diff-{number}": replace(history.diff, rows=history.diff.rows[: limits.table_rows])
        for number, history in enumerate(store.histories[: limits.names] if store else ())
        if history.diff
    }
