"""Create the built-in views and macros in a database, each when a query first needs it.

| Schema | Holds |
|---|---|
| `unfiltered` | The dataset's tables, as views of their files |
| `stored` | The same, narrowed by the filters |
| `internal` | Every view and macro of `sql/` |
| `main` | Those of them that a user's SQL names, under their plain names |
| `mine` | What a user's SQL creates. It comes first in the search path. |

Built-in SQL is written with plain names, and `internal.` is put before them as it is run. So
nothing that a user creates can change what it means.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from graphlib import TopologicalSorter
from typing import NamedTuple

import duckdb

from gputrace.reports.engine.parsing import Parsed, Reference, parse
from gputrace.reports.engine.query import explained
from gputrace.schema import dataset
from gputrace.sql import catalog
from gputrace.sql.quoting import identifier

SCHEMAS = ("unfiltered", "stored", "internal", "mine")

_MACRO = re.compile(r"^create macro \w+(\(.*?\)\s+as)\s+(table\b)?(.*)", re.MULTILINE | re.DOTALL)
_OTHERS = "columns(lambda name: name != 'run_id')"


class Name(NamedTuple):
    schema: str
    name: str


class Definitions:
    """`tables` gives the query of a table in `unfiltered` or `stored`.

    On a store, `across_runs` gives that of a view which must be computed for each run.
    """

    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        tables: Callable[[Name], str],
        across_runs: Callable[[str], str] | None = None,
    ) -> None:
        self._connection, self._tables, self._across_runs = connection, tables, across_runs
        self._created: set[Name] = set()
        self._used: dict[str, list[Name]] = {}
        self.words_on_gpu_work: set[str] = set()  # of all SQL that reads it; see `Parsed.words`

    def qualify(self, sql: str) -> str:
        """Create what the SQL needs, and return it in a form that reads only built-in names."""
        return self._qualified(sql, self._parse(sql))

    def expose(self, sql: str) -> None:
        """Let a user's SQL run as it is written."""
        parsed = self._parse(sql)
        self._note_words(parsed)
        for reference in parsed.references:
            self._expose(reference)
        if parsed.lists_tables:
            self.expose_all()
        if any(reference.name == "duckdb_functions" for reference in parsed.references):
            for name in catalog.paths("macros"):
                self._expose(Reference("", name, True))

    def expose_all(self) -> None:
        """Every public view."""
        stores = catalog.paths("store") if self._across_runs else ()
        for name in (*catalog.paths("views"), *stores):
            if self._across_runs and self.is_of_one_run(name):
                self._create(Name("main", name))  # listed, but too costly to set up unless read
            else:
                self._expose(Reference("", name, False))

    def is_of_one_run(self, name: str) -> bool:
        """Internal views know nothing of `run_id`, and nor does what reads one."""
        return name in catalog.paths("internal") or any(
            self.is_of_one_run(used.name) for used in self._uses(name) if used.schema == "internal"
        )

    def in_order(self, names: Iterable[str]) -> list[str]:
        """These views or macros and all that they use, each after what it uses."""
        graph: dict[str, list[str]] = {}
        pending = list(names)
        while pending:
            if (name := pending.pop()) not in graph:
                graph[name] = [used.name for used in self._uses(name) if used.schema == "internal"]
                pending += graph[name]
        return list(TopologicalSorter(graph).static_order())

    def named_in(self, sql: str) -> list[str]:
        """The built-in views and macros that this SQL reads directly."""
        return [name for _, name in self._resolved(self._parse(sql), "internal")]

    def files_read(self, sql: str) -> list[catalog.SqlFile]:
        """The views and macros that this SQL reads, however deep, each after those it reads."""
        return [file_of(name) for name in self.in_order(self.named_in(sql))]

    def worth_keeping(self, queries: Iterable[str], already_kept: set[str]) -> list[str]:
        """The views that these queries would compute more than once, each after those it reads.

        A view that only selects, filters and looks up is left out: it is quicker to run again than
        to keep all its columns.
        """
        runs: Counter[str] = Counter()
        for sql in queries:
            runs.update(set(self.named_in(sql)))
        kept = []
        for name in reversed(self.in_order(runs)):
            is_view = name not in catalog.paths("macros")
            if name in already_kept:
                continue
            if is_view and runs[name] > 1 and self._is_costly(name):
                kept.append(name)
                runs[name] = 1
            for _, used in set(self._resolved(self._parse_file(name), "internal")):
                runs[used] += runs[name]
        return kept[::-1]

    def _is_costly(self, name: str) -> bool:
        macros = [used for _, used in self._uses(name) if used in catalog.paths("macros")]
        return self._parse_file(name).combines_rows or any(map(self._is_costly, macros))

    def _parse(self, sql: str) -> Parsed:
        with explained():
            return parse(self._connection, sql)

    def _parse_file(self, name: str) -> Parsed:
        return self._parse(_as_query(name))

    def _uses(self, name: str) -> list[Name]:
        if name not in self._used:
            named = self._resolved(self._parse_file(name))
            self._used[name] = [used for used in named if used != ("internal", name)]
        return self._used[name]

    def _resolved(self, parsed: Parsed, schema: str | None = None) -> list[Name]:
        found = filter(None, map(self._resolve, parsed.references))
        return [name for name in found if schema in (None, name.schema)]

    def _resolve(self, reference: Reference) -> Name | None:
        schema, name = reference.schema, reference.name
        if reference.is_function:
            return Name("internal", name) if name in catalog.paths("macros") else None
        is_of_store = self._across_runs is not None and name in catalog.paths("store")
        if schema in ("unfiltered", "stored"):
            is_table = name in dataset.TABLES or (is_of_store and schema == "unfiltered")
            return Name(schema, name) if is_table else None
        is_view = is_of_store or name in catalog.paths("views") or name in catalog.paths("internal")
        return Name("internal", name) if is_view else None

    def _can_create(self, target: Name) -> bool:
        """Of what is about one run, a store has only the public views."""
        if not self._across_runs or target.schema != "internal":
            return True
        return target.name in catalog.paths("views") or not self.is_of_one_run(target.name)

    def _expose(self, reference: Reference) -> None:
        if (target := self._resolve(reference)) and self._can_create(target):
            self._create(target)
            if target.schema == "internal":
                self._create(Name("main", target.name))

    def _note_words(self, parsed: Parsed) -> None:
        if any(each.name == "gpu_work" for each in parsed.references):
            self.words_on_gpu_work |= parsed.words

    def _qualified(self, sql: str, parsed: Parsed) -> str:
        self._note_words(parsed)
        offsets = set()
        for reference in parsed.references:
            if not (target := self._resolve(reference)) or not self._can_create(target):
                continue
            if reference.schema or reference.offset is None:
                self._expose(reference)
            else:
                self._create(target)
                offsets.add(reference.offset)
        text = sql.encode()
        for offset in sorted(offsets, reverse=True):
            text = text[:offset] + b"internal." + text[offset:]
        return text.decode()

    def _create(self, target: Name) -> None:
        if target not in self._created:
            statement = self._statement(target)
            with explained():
                self._connection.execute(statement)
            self._created.add(target)

    def reads_variable(self, view: str, variable: str) -> bool:
        return any(f"'{variable}'" in _as_query(name) for name in self.in_order([view]))

    def replace(self, view: str, query: str) -> None:
        with explained():
            self._connection.execute(
                f"create or replace view internal.{identifier(view)} as {query}"
            )
        self._created.add(Name("internal", view))

    def restore(self, view: str) -> None:
        """Give a view that was replaced its own query again."""
        statement = self._statement(Name("internal", view))
        self._connection.execute(statement.replace("create view", "create or replace view", 1))

    def _lacks_run_id(self, name: str) -> bool:
        """On one run of a store the tables have `run_id`, and internal views may drop it."""
        if self._across_runs or name not in catalog.paths("views") or not self.is_of_one_run(name):
            return False
        self._create(Name("unfiltered", "runs"))
        with explained():
            return "run_id" in self._connection.sql("from unfiltered.runs").columns

    def _statement(self, target: Name) -> str:
        schema, name = target
        if schema == "unfiltered":
            query = self._tables(target)
        elif schema == "stored":
            query = self.qualify(self._tables(target))
        elif name in catalog.paths("macros"):
            parameters, is_table, _ = _macro_pieces(name)
            query = self._qualified(_as_query(name), self._parse_file(name))
            body = f"table {query}" if is_table else query.removeprefix("select ")
            return f"create macro {schema}.{identifier(name)}{parameters} {body}"
        elif schema == "main":
            query = f"from internal.{identifier(name)}"
            if self._lacks_run_id(name):
                query = f"select (select run_id from unfiltered.runs) as run_id, {_OTHERS} {query}"
        elif self._across_runs and self.is_of_one_run(name):
            query = self._across_runs(name)
        else:
            query = self._qualified(_as_query(name), self._parse_file(name))
        # Binding would plan the view, and all below it, for nothing.
        return f"create view {schema}.{identifier(name)} with (defer_binding) as\n{query}"


def file_of(name: str) -> catalog.SqlFile:
    """The file that defines a view or a macro."""
    folders = ("views", "internal", "macros", "store")
    return next(catalog.get(folder, name) for folder in folders if name in catalog.paths(folder))


def _macro_pieces(name: str) -> tuple[str, bool, str]:
    """The text from a macro's parameters to `as`, whether it gives a table, and its body."""
    match = _MACRO.search(file_of(name).text)
    assert match, f"{name}.sql is not `create macro {name}(...) as ...`"
    return match[1], bool(match[2]), match[3]


@cache
def _as_query(name: str) -> str:
    """A view's query, or a macro's body as a query, which is what the parser takes."""
    if name not in catalog.paths("macros"):
        return file_of(name).text
    _, is_table, body = _macro_pieces(name)
    return body if is_table else f"select {body}"
