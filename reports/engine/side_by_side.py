"""Run statements at the same time, each after those that it needs.

DuckDB plans a query on one core, and on a small run planning is most of the time.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from graphlib import TopologicalSorter
from typing import NamedTuple

import duckdb

from gputrace.errors import GputraceError
from gputrace.reports.engine.query import explained

log = logging.getLogger(__name__)

_MOST_AT_ONCE = 8
_EVENTS_PER_CORE = 1_000_000  # with more, one query keeps all cores busy
_BYTES_PER_EVENT = 1024  # more than any query takes


def at_once(events: int, cores: int, memory_bytes: int) -> int:
    if events > cores * _EVENTS_PER_CORE:
        return 1
    return min(cores, _MOST_AT_ONCE, memory_bytes // (_BYTES_PER_EVENT * max(events, 1)))


class Task(NamedTuple):
    """Both functions are called on the caller's thread."""

    needs: Collection[str]  # the names of other tasks
    statement: Callable[[], str]
    finish: Callable[[], None]


def run(tasks: Mapping[str, Task], cursors: Sequence[duckdb.DuckDBPyConnection]) -> None:
    """Nothing more is started once a task fails, and its error is not raised.

    The caller does what is left one at a time. That gives the same error whatever the order was
    here, and no error at all if the tasks only lacked the memory to run together.
    """
    order = TopologicalSorter({name: task.needs for name, task in tasks.items()})
    order.prepare()
    free, ready = list(cursors), list[str]()
    running: dict[Future[object], tuple[str, duckdb.DuckDBPyConnection]] = {}
    with ThreadPoolExecutor(len(cursors)) as pool:
        try:
            while order.is_active():
                ready += order.get_ready()
                while ready and free:
                    name, cursor = ready.pop(0), free.pop()
                    running[pool.submit(_execute, cursor, tasks[name].statement())] = name, cursor
                # Polars' signal handler restarts a wait that has no timeout.
                for outcome in wait(running, 0.1, FIRST_COMPLETED).done:
                    name, cursor = running.pop(outcome)
                    outcome.result()
                    tasks[name].finish()
                    order.done(name)
                    free.append(cursor)
        except GputraceError as error:
            log.debug("The rest is computed one at a time: %s", error)
        finally:
            while unfinished := wait(running, 0.01).not_done:
                for outcome in unfinished:
                    running[outcome][1].interrupt()


def _execute(cursor: duckdb.DuckDBPyConnection, statement: str) -> object:
    with explained():
        return cursor.execute(statement).fetchall()
