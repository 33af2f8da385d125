"""A DuckDB connection in which a dataset's views exist, narrowed by one set of filters."""

from __future__ import annotations

import copy
import os
import tempfile
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

import duckdb

from gputrace import forks, machine
from gputrace.errors import UsageError
from gputrace.formats.manifest import read_manifest
from gputrace.reports.engine import config, side_by_side
from gputrace.reports.engine.config_variables import config_variables
from gputrace.reports.engine.definitions import SCHEMAS, Definitions, Name, file_of
from gputrace.reports.engine.filters import Filters
from gputrace.reports.engine.query import Query, explained
from gputrace.reports.engine.tables import TableSource
from gputrace.sql.quoting import identifier, literal

_NO_RUN = -1

Variables = list[tuple[str, str | None, str]]  # each one's name, value as text, and type
# Computes a view elsewhere, from the queries of the kept views below it, and gives its query.
Spread = Callable[["Session", str, Mapping[str, str]], str]

# While it is set, it gets each new session's connection, for another thread to interrupt.
watched: ContextVar[weakref.WeakSet[duckdb.DuckDBPyConnection]] = ContextVar("watched")


class Session:
    """`query` runs gputrace's own SQL, and `script` a user's. One thread at a time may use it.

    With the `variables` of another session, it takes over that one's settings and prepared filters.
    """

    def __init__(
        self,
        tables: TableSource,
        filters: Filters | None = None,
        *,
        dataset: Path | None = None,
        spans_runs: bool = False,
        jobs: int | None = None,
        memory_limit: int | None = None,
        spread: Spread | None = None,
        variables: Variables | None = None,
    ) -> None:
        self.dataset, self._spread = dataset, spread
        self.resources = jobs, memory_limit, spread is not None
        self._config, self._pid = config.load(), os.getpid()
        self._cores = jobs or machine.available_cores()
        self._memory = memory_limit or machine.available_memory()
        self._database = _connect(self._cores, self._memory)
        self._family_cursors: weakref.WeakSet[duckdb.DuckDBPyConnection] = weakref.WeakSet()
        self._start("memory", cache(tables), filters or Filters(), spans_runs, variables)

    def filtered(self, filters: Filters) -> Self:
        """A session on the same database with other filters. Close it when done.

        The two share threads, the memory limit and what was read of the files' footers. Neither
        sees the other's variables or tables, and they can run queries at the same time.
        """
        return self._sibling(self._tables, filters, self._spans_runs)

    def close(self) -> None:
        """Free what this session keeps. Others on the database go on working."""
        for session in self._run_sessions.values():
            session.close()
        self.connection.close()
        if self._catalog != "memory":
            self._definer.execute(f"use memory; detach {self._catalog}")
        self._definer.close()

    def interrupt(self) -> None:
        """From another thread, stop the running queries of this session and its siblings."""
        for cursor in list(self._family_cursors):
            with suppress(duckdb.ConnectionException):  # it was closed
                cursor.interrupt()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _sibling(self, tables: TableSource, filters: Filters, spans_runs: bool) -> Self:
        sibling = copy.copy(self)
        try:
            sibling._start(f"session_{os.urandom(6).hex()}", tables, filters, spans_runs)
        except UsageError:
            sibling.close()
            raise
        return sibling

    def _start(
        self,
        catalog: str,
        tables: TableSource,
        filters: Filters,
        spans_runs: bool,
        variables: Variables | None = None,
    ) -> None:
        self.filters, self._catalog = filters, catalog
        self._tables, self._spans_runs = tables, spans_runs
        self._kept: dict[str, str] = {}  # the query that reads each kept view's rows
        self._run_sessions: dict[int, Session] = {}
        self._ready: dict[str, str] = {}  # the table that has a query's rows, until they are taken
        # Definitions have a cursor of their own, which a user's USE or ROLLBACK does not touch.
        self._definer = self._database.cursor()
        if catalog != "memory":
            self._definer.execute(f"attach ':memory:' as {catalog}; use {catalog}")
        self._definer.execute("".join(f"create schema {schema};" for schema in SCHEMAS))
        self.connection = self._cursor(variables or [])
        # These hold no reference to the session, so that dropping it frees the database at once.
        table_query = partial(_table_query, tables, filters)
        across_runs = partial(Session._across_runs, weakref.proxy(self)) if spans_runs else None
        self.definitions = Definitions(self._definer, table_query, across_runs)
        if spans_runs and (filters.narrows or filters.variables):
            raise UsageError(
                "filters apply to one run, and this query spans a store",
                "Choose a run with --run, or use a WHERE clause.",
            )
        if variables is None:
            for name, value in config_variables(self._config, self.connection).items():
                self.set_variable(name, value)
            filters.prepare(self.rows)

    def _cursor(self, variables: Variables) -> duckdb.DuckDBPyConnection:
        cursor, path = self._database.cursor(), f"{self._catalog}.mine,{self._catalog}.main"
        self._family_cursors.add(cursor)
        watched.get(weakref.WeakSet()).add(cursor)
        cursor.execute(f"set enable_progress_bar = false; set search_path = '{path}'")
        for name, value, kind in variables:
            cursor.execute(f"set variable {name} = try_cast({literal(value)} as {kind})")
        return cursor

    def variables(self) -> Variables:
        listed = (
            "select name, value, type from duckdb_variables() where type != '\"NULL\"' order by all"
        )
        return Query(self.connection, listed).rows()

    def _across_runs(self, view: str) -> str:
        """The query of a view that is computed for each of a store's runs on its own."""
        if not self._run_sessions:
            run_ids = self.rows("select run_id from unfiltered.runs where not pruned order by all")
            for (run_id,) in run_ids or [
                (_NO_RUN,)
            ]:  # with no runs, the view still has its columns
                tables = partial(_table_of_run, self._tables, run_id)
                self._run_sessions[run_id] = self._sibling(tables, Filters(), spans_runs=False)
        queries = []
        for run_id, session in self._run_sessions.items():
            session.query(f"from {identifier(view)}")
            rows = f"{session._catalog}.internal.{identifier(view)}"
            queries.append(f"select {run_id}::BIGINT as run_id, * from {rows}")
        return f"from ({' union all '.join(queries)}) where run_id != {_NO_RUN}"

    def query(self, sql: str) -> Query:
        """One SELECT, in which the name of a view or a macro means the built-in one."""
        forks.require_process(self._pid, "DuckDB")
        self._compute_ahead(sql)
        return self._qualified(sql)

    def _compute_ahead(self, sql: str, but: str | None = None) -> None:
        """Many views read the small ones, and planning those anew for each takes longer."""
        for file in self.definitions.files_read(sql):
            if file.name != but and (file.is_small or self._is_spread(file.name)):
                self.keep(file.name)

    def _is_spread(self, view: str) -> bool:
        # The filter `--range` has tables of its own, which only this session has.
        return bool(self._spread) and self.filters.range is None and file_of(view).is_by_process

    def _qualified(self, sql: str) -> Query:
        qualified = self.definitions.qualify(sql)
        self._tell_named_columns()
        return Query(self.connection, qualified)

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self.query(sql).rows()

    def records(self, sql: str) -> list[dict[str, Any]]:
        return self.query(sql).records()

    def select(self, sql: str) -> Query:
        """A user's text, which must be one SELECT."""
        return self.query(self.one_select(sql))

    def one_select(self, sql: str) -> str:
        """A user's text as `query` takes it."""
        with explained():
            kinds = [each.type.name for each in self.connection.extract_statements(sql)]
        if kinds != ["SELECT"]:
            raise UsageError("the SQL is not one SELECT", "Put the other statements in a WITH.")
        return _without_semicolon(sql)

    def result(self, sql: str) -> Query:
        """The rows of `query`, in a table."""
        if table := self._ready.pop(sql, None):
            return Query(self.connection, f"from {table}")
        return self.query(sql).kept()

    def share(self, queries: Iterable[str], results: Collection[str] = ()) -> None:
        """Compute now, and once, the views that all these queries would otherwise compute again.

        `results` are the ones that will be given to `result`, so they may be run now as well.
        """
        forks.require_process(self._pid, "DuckDB")
        queries = [*queries, *results]
        shared = self.definitions.worth_keeping(queries, set(self._kept))
        if (at_once := self._queries_at_once()) > 1:
            read = (file for sql in queries for file in self.definitions.files_read(sql))
            views = dict.fromkeys([*(file.name for file in read if file.is_small), *shared])
            self._side_by_side([view for view in views if view not in self._kept], results, at_once)
        for view in shared:
            self.keep(view)

    @contextmanager
    def parsing_ahead(self, queries: Iterable[str]) -> Iterator[None]:
        """Meanwhile, have another core parse the files that these built-in queries read."""
        with self._database.cursor() as cursor, ThreadPoolExecutor(1) as thread:
            reader = Definitions(cursor, partial(_table_query, self._tables, self.filters))
            if self._cores > 1:
                thread.map(reader.files_read, queries)
            yield

    def _queries_at_once(self) -> int:
        if self.dataset is None or self._spread:
            return 1
        return side_by_side.at_once(read_manifest(self.dataset).events(), self._cores, self._memory)

    def _side_by_side(self, views: list[str], results: Collection[str], at_once: int) -> None:
        def task(sql: str, table: str, finish: Callable[[], None]) -> side_by_side.Task:
            def statement() -> str:
                create = f"create or replace table {table} as {self._qualified(sql).select().sql}"
                return f"{self._named_columns()}; {create}"

            read = self.definitions.in_order(self.definitions.named_in(sql))
            needs = {_kept_table(view) for view in read if view in views} - {table}
            return side_by_side.Task(needs, statement, finish)

        tasks = {}
        for view in views:
            table = _kept_table(view)
            adopt = partial(self.adopt, view, f"from {table}")
            tasks[table] = task(f"from {identifier(view)}", table, adopt)
        for sql in results:
            table = f"internal.result_{os.urandom(6).hex()}"
            tasks[table] = task(sql, table, partial(self._ready.__setitem__, sql, table))
        if len(tasks) > 1:
            variables = self.variables()
            with ExitStack() as stack:
                cursors = [stack.enter_context(self._cursor(variables)) for _ in range(at_once)]
                side_by_side.run(tasks, cursors)

    def keep(self, view: str) -> None:
        """Compute a built-in view once, for all the queries that follow."""
        if view in self._kept:
            return
        sql = f"from {identifier(view)}"
        self._compute_ahead(sql, but=view)
        if self._spread and self._is_spread(view):
            below = self._kept.keys() & self.definitions.in_order([view])
            self.adopt(view, self._spread(self, view, {name: self._kept[name] for name in below}))
            return
        table, rows = _kept_table(view), self._qualified(sql)
        Query(self.connection, f"create or replace table {table} as {rows.sql}").rows()
        self.adopt(view, f"from {table}")

    def adopt(self, view: str, rows: str) -> None:
        """From now on, a built-in view has the rows of this query."""
        self.definitions.replace(view, rows)
        self._kept[view] = rows

    def script(self, sql: str) -> Query | None:
        """Run a user's statements, and return the last one's result if it has one."""
        forks.require_process(self._pid, "DuckDB")
        with explained():
            statements = self.connection.extract_statements(sql)
            if not statements:
                raise UsageError("the query is empty", 'Try: "from kernels limit 5"')
            for statement in statements:
                self.provide(statement.query)
            for statement in statements[:-1]:
                self.connection.execute(statement.query).abort()  # nobody reads its rows
            last = _without_semicolon(statements[-1].query)
            if statements[-1].type.name == "SELECT":
                self.connection.sql(last)  # binds it, so that a fault is shown in the user's text
                return Query(self.connection, last)
            if (result := self.connection.sql(last)) is None:
                return None
            self.connection.register("_last_result", result.to_arrow_table())
            return Query(self.connection, "from _last_result")

    def set_variable(self, name: str, value: str | float | None) -> None:
        """SQL files read it with `getvariable`. Kept views that read it are computed anew."""
        for view in [kept for kept in self._kept if self.definitions.reads_variable(kept, name)]:
            self.definitions.restore(view)
            self.connection.execute(f"drop table if exists {_kept_table(view)}")
            del self._kept[view]
        self._ready.clear()
        self.connection.execute(f"set variable {name} = {literal(value)}")

    def provide_all(self) -> None:
        """Give every public view its plain name."""
        self.definitions.expose_all()

    def provide(self, sql: str) -> None:
        """Give the views and macros that the text uses their plain names."""
        self.definitions.expose(sql)
        self._tell_named_columns()

    def _tell_named_columns(self) -> None:
        if statement := self._named_columns():
            self.connection.execute(statement)

    def _named_columns(self) -> str:
        """For the macro `is_named`. The list only grows, so a query yet to run stays right."""
        if not (words := self.definitions.words_on_gpu_work):
            return ""
        named = None if "*" in words else f" {' '.join(words)} "
        return f"set variable named_columns = {literal(named)}"


def _kept_table(view: str) -> str:
    return f"internal.kept_{view}"


def _connect(cores: int, memory_bytes: int) -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "python_enable_replacements": False,
            "threads": cores,
            "memory_limit": f"{int(0.6 * memory_bytes)}B",
            "temp_directory": os.path.join(
                tempfile.gettempdir(), f"gputrace-{os.urandom(8).hex()}"
            ),
            # An as-of join that is guessed to be small would be a nested loop, and guesses fail.
            "asof_loop_join_threshold": 0,
        }
    )
    return database.execute("set parquet_metadata_cache = true")


def _table_query(tables: TableSource, filters: Filters, table: Name) -> str:
    return tables(table.name) if table.schema == "unfiltered" else filters.query(table.name)


def _table_of_run(tables: TableSource, run_id: int, table: str) -> str:
    return f"select * exclude (run_id) from ({tables(table)}) where run_id = {run_id}"


def _without_semicolon(statement: str) -> str:
    encoded = statement.encode()
    last = [at for at, kind in duckdb.tokenize(statement) if kind.name != "comment"][-1]
    return encoded[:last].decode() if encoded[last : last + 1] == b";" else statement
