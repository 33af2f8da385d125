"""What every table of an export refers to: its strings, its clock, its processes and threads."""

from __future__ import annotations

import polars as pl

from gputrace.ingest.readers.tables import Tables, integers, texts

_ID_BITS = 24  # a global id packs hardware and VM, pid and tid


def process_of(global_id: str) -> pl.Expr:
    return (pl.col(global_id) // (1 << _ID_BITS)).alias("process")


def thread_of(global_id: str) -> pl.Expr:
    return (pl.col(global_id) & ((1 << _ID_BITS) - 1)).alias("thread")


def pid_of(process: int) -> int:
    return process & ((1 << _ID_BITS) - 1)


class Session:
    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self.about = self.pairs("EXPORT_META_DATA") | self.pairs("META_DATA_EXPORT")
        strings = tables.whole("StringIds", integers("id") | texts("value")).drop_nulls("id")
        strings = strings.unique("id").sort("id")
        self._ids, self._strings = strings["id"], strings["value"]
        self._origin = self._time_origin()
        # An export describes the whole machine; these say which parts the records concern.
        self.threads: set[tuple[int, int]] = set()
        self.devices: set[tuple[int, int]] = set()
        self.processes: set[int] = set()

    def pairs(self, table: str) -> dict[str, str]:
        return dict(self.tables.whole(table, texts("name", "value")).drop_nulls().iter_rows())

    def text(self, ids: pl.Series) -> pl.Series:
        """Look up string ids, at a cost that does not grow with the number of strings."""
        if self._ids.is_empty() or ids.null_count() == ids.len():
            return pl.Series(ids.name, dtype=pl.String).clear(ids.len())
        places = self._ids.search_sorted(ids).clip(upper_bound=self._ids.len() - 1)
        found = pl.when(self._ids.gather(places) == ids).then(self._strings.gather(places))
        return pl.select(found.alias(ids.name)).to_series()

    def instant(self, column: str = "start") -> pl.Expr:
        return (pl.col(column) + self._origin).alias("start_ns")

    def times(self) -> tuple[pl.Expr, pl.Expr]:
        """Unix times. The zeros that stand for "never timed" and "not ended" stay zeros."""
        start, end = pl.col("start"), pl.col("end")
        untimed = (start == 0) & (end == 0)
        return (
            pl.when(untimed).then(start).otherwise(self.instant()).alias("start_ns"),
            pl.when(end == 0).then(end).otherwise(end + self._origin).alias("end_ns"),
        )

    def note(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Remember the processes, threads and devices that a batch of records names."""
        if "process" in batch.columns:
            self.processes.update(batch["process"].drop_nulls().unique())
        for column, seen in (("thread", self.threads), ("device", self.devices)):
            if column in batch.columns:
                seen.update(batch.select("process", column).unique().drop_nulls().iter_rows())
        return batch

    def _time_origin(self) -> int:
        starts = self.tables.whole("TARGET_INFO_SESSION_START_TIME", integers("utcEpochNs"))
        origin: int = next(iter(starts["utcEpochNs"].drop_nulls()), 0)
        shift = self.about.get("EXPORT_CONFIG_TIME_SHIFT", "")
        normalised = self.about.get("EXPORT_PARAM_TIME_NORMALIZE") == "true"
        # `--ts-normalize`, or a shift of that size, has already moved every time to Unix time.
        return 0 if normalised or (shift.isdecimal() and int(shift) > origin // 2) else origin
