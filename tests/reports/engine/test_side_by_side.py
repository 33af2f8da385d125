"""Statements that run at the same time, and sessions that use them."""

import random

import duckdb
import pytest

import gputrace
from gputrace.errors import UsageError
from gputrace.reports.engine import side_by_side
from gputrace.reports.engine.side_by_side import Task
from support import SAMPLES

GIB = 2**30


def run(statements, needs):
    """The database, and the tasks that were finished."""
    database, finished = duckdb.connect(), []
    tasks = {
        name: Task(needs.get(name, ()), lambda sql=sql: sql, lambda n=name: finished.append(n))
        for name, sql in statements.items()
    }
    side_by_side.run(tasks, [database.cursor() for _ in range(3)])
    return database, finished


@pytest.mark.parametrize("seed", range(5))
def test_each_statement_finds_the_tables_that_it_needs(seed):
    rng, needs, statements, expected = random.Random(seed), {}, {}, {}
    for number in range(20):
        name = f"t{number}"
        needs[name] = rng.sample(sorted(expected), min(number, rng.randrange(4)))
        expected[name] = 1 + sum(expected[other] for other in needs[name])
        terms = "".join(f" + (from {other})" for other in needs[name])
        statements[name] = f"create table {name} as select 1{terms}"
    database, finished = run(dict(reversed(statements.items())), needs)
    found = {name: database.execute(f"from {name}").fetchall()[0][0] for name in finished}
    assert found == expected


def test_a_failure_stops_what_runs_and_is_left_to_the_caller():
    endless = "select count(*) from range(1000000000000000) where hash(range) = 8"
    statements = {"endless": endless, "bad": "from nowhere", "later": "select 1"}
    assert run(statements, {"later": ["bad"]})[1] == []


@pytest.mark.parametrize(
    ("events", "cores", "memory", "expected"),
    [(0, 4, GIB, 4), (1000, 1, GIB, 1), (2**19, 4, GIB, 2), (10**7, 4, 64 * GIB, 1)],
)
def test_large_runs_and_small_machines_take_turns(events, cores, memory, expected):
    assert side_by_side.at_once(events, cores, memory) == expected


def test_findings_are_the_same_one_at_a_time():
    alone, together = (
        gputrace.open(SAMPLES / "pytorch_lines.parquet", jobs=jobs).analyze() for jobs in (1, 4)
    )
    assert len(alone) > 1
    assert alone.equals(together)


def test_a_query_that_fails_beside_others_fails_where_its_result_is_asked_for():
    good, bad = "select count(*) > 0 from idle_gaps", "select no_column from idle_gaps"
    with gputrace.open(SAMPLES / "pytorch_lines.parquet", jobs=4)._session({}) as session:
        session.share([], results=[bad, good])
        assert session.result(good).rows() == [(True,)]
        with pytest.raises(UsageError, match="no_column"):
            session.result(bad)
