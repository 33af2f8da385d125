"""The SQL that reads a table of one or many datasets, as this version declares it.

Files come from manifests, never from listing a folder, and are checked against their checksums
first. What an older dataset lacks is filled in: a table is empty, and a column derived or NULL.
"""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path

import duckdb

from gputrace.errors import InputError
from gputrace.formats.manifest import Manifest, read_manifest
from gputrace.schema.dataset import TABLES
from gputrace.sql.quoting import identifier, no_rows, parquet_files, read_parquet

TableSource = Callable[[str], str]  # from a table's name to a query that reads it
# Computes a derived table that a dataset lacks, and gives the manifest of where it was put.
Derive = Callable[[Manifest, str], Manifest]

_SQL_TYPES = {
    "string": "VARCHAR", "bool": "BOOLEAN", "int32": "INTEGER", "int64": "BIGINT",
    "uint32": "UINTEGER", "uint64": "UBIGINT", "float64": "DOUBLE",
}  # fmt: skip


def dataset_tables(path: Path, derive: Derive | None = None) -> TableSource:
    return manifest_tables(read_manifest(path), derive)


def manifest_tables(manifest: Manifest, derive: Derive | None = None) -> TableSource:
    def read(table: str) -> str:
        if manifest.has(table) and manifest.listed_columns(table) == list(TABLES[table].columns):
            manifest.verify(table)
            return f"from {read_parquet(part.path for part in manifest.parts(table))}"
        return f"select * exclude (run_id) from ({table_sql(table, {0: manifest}, derive)})"

    return read


def table_sql(table: str, datasets: Mapping[int, Manifest], derive: Derive | None = None) -> str:
    """A query of `run_id`, which is the dataset's key, and then the table's declared columns."""
    holders = {}
    for run_id, manifest in datasets.items():
        if derive and TABLES[table].derived_from and not manifest.has(table):
            manifest = derive(manifest, table)
        if manifest.has(table):
            manifest.verify(table)
            holders[run_id] = manifest
    # Datasets that lack the same columns share one scan, so a thousand runs need few.
    alike: dict[frozenset[str], dict[int, Manifest]] = defaultdict(dict)
    declared = frozenset(TABLES[table].columns)
    for run_id, stored in _stored_columns(table, holders).items():
        alike[declared.difference(stored)][run_id] = holders[run_id]
    scans = [_scan(table, group, missing) for missing, group in alike.items()]
    return " union all ".join(scans) or _no_rows(table)


def _stored_columns(table: str, datasets: Mapping[int, Manifest]) -> dict[int, list[str]]:
    """Unless a manifest lists them all, its first part is asked: all parts have the same."""
    stored = {run_id: each.listed_columns(table) for run_id, each in datasets.items()}
    firsts = {
        run_id: datasets[run_id].parts(table)[0].path.absolute()
        for run_id, listed in stored.items()
        if not set(listed).issuperset(TABLES[table].columns)
    }
    if not firsts:
        return stored
    footers = f"parquet_schema({parquet_files(firsts.values())})"
    try:
        with _footer_reader().cursor() as cursor:
            cursor.execute(f"select file_name, list(name) from {footers} group by all")
            found = {Path(file): names for file, names in cursor.fetchall()}
    except (duckdb.Error, UnicodeDecodeError) as error:
        *others, last = firsts
        for run_id in others:  # to name the one that is damaged
            _stored_columns(table, {run_id: datasets[run_id]})
        cause = f"the dataset's file {table}/{firsts[last].name} is damaged"
        raise InputError(cause, "Ingest the source again.", datasets[last].path) from error
    return stored | {run_id: found[path] for run_id, path in firsts.items()}


@functools.cache
def _footer_reader() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})


def _scan(table: str, datasets: Mapping[int, Manifest], missing: frozenset[str]) -> str:
    files = [(run_id, part.path) for run_id, each in datasets.items() for part in each.parts(table)]
    run_ids = [run_id for run_id, _ in files]
    run_id = str(run_ids[0]) if len(datasets) == 1 else f"{run_ids}[file_index::BIGINT + 1]"
    stored = ", ".join(identifier(name) for name in TABLES[table].columns if name not in missing)
    paths = (path for _, path in files)
    rows = f"select ({run_id})::BIGINT as run_id, {stored} from {read_parquet(paths)}"
    if not missing:
        return rows

    def of_same_run(other: re.Match[str]) -> str:
        query = rows if other[1] == table else table_sql(other[1], datasets)
        return f"(from ({query}) where run_id = this.run_id)"

    def value(name: str) -> str:
        if name not in missing:
            return identifier(name)
        column = TABLES[table].columns[name]
        expression = re.sub(r"\{([a-z_]+)\}", of_same_run, column.derived or "null")
        return f"({expression})::{_SQL_TYPES[column.type]} as {identifier(name)}"

    return f"select run_id, {', '.join(map(value, TABLES[table].columns))} from ({rows}) as this"


def _no_rows(table: str) -> str:
    types = {name: _SQL_TYPES[column.type] for name, column in TABLES[table].columns.items()}
    return no_rows({"run_id": "BIGINT"} | types)
