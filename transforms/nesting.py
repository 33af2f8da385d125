"""Which interval encloses which, on each thread, in O(n log n) whatever the depth.

Intervals are half open, and one with no end is open for ever. The innermost of those that
enclose something is the one that began last, which also settles intervals that overlap without
nesting. In the order (thread, start, longest first), it is the nearest earlier row that ends late
enough: a search that a pyramid of block maxima answers for all rows at once.
"""

from __future__ import annotations

import polars as pl

from gputrace.transforms.times import LATEST

_COLUMNS = ("id", "thread", "start_ns", "end_ns")
_NO_THREAD = -(2**63)
_thread = pl.col("thread").fill_null(_NO_THREAD)
_at, _reach = pl.col("at"), pl.col("reach")


class Sweep:
    """Nests intervals that arrive in windows of time, remembering those that are still open."""

    def __init__(self) -> None:
        self._known = pl.DataFrame(schema=dict.fromkeys(_COLUMNS, pl.Int64))
        self._intervals = _Intervals(self._known)
        self._parents = pl.DataFrame(schema={"id": pl.Int64, "depth": pl.Int32})

    def nest(self, frame: pl.DataFrame, window_start_ns: int | None = None) -> pl.DataFrame:
        """Add `parent_id` and `depth`. Rows are in order of start, the longest first, and their
        ids count up by one."""
        end = pl.col("end_ns")
        if window_start_ns is not None:
            self._known = self._known.filter(end.is_null() | (end > window_start_ns))
        self._known = pl.concat([self._known, frame.select(_COLUMNS).drop_nulls("start_ns")])
        self._intervals = _Intervals(self._known)
        first_id = frame["id"][0] if len(frame) else 0
        self._parents = self._intervals.parents()
        parents = self._parents.filter(pl.col("id") >= first_id)
        places = parents["id"] - first_id
        return frame.with_columns(
            parent_id=_spread(parents["parent_id"], places, len(frame)),
            depth=_spread(parents["depth"], places, len(frame)).fill_null(0),
        )

    def innermost(self, instants: pl.DataFrame) -> pl.Series:
        """For rows with `thread, start_ns`, in order of time, the id of the interval around."""
        return self._intervals.innermost(instants)

    def place(self, instants: pl.DataFrame) -> pl.DataFrame:
        """Add `parent_id` and `depth` to rows with `thread, start_ns`, in order of time."""
        around = self._parents.select("depth", parent_id="id")
        instants = instants.with_columns(parent_id=self.innermost(instants))
        return instants.join(
            around, on="parent_id", how="left", maintain_order="left"
        ).with_columns(pl.col("depth").fill_null(0) + pl.col("parent_id").is_not_null())


class _Intervals:
    def __init__(self, frame: pl.DataFrame) -> None:
        self._rows = (
            frame.select("id", _thread, "start_ns", pl.col("end_ns").fill_null(LATEST))
            .sort("thread", maintain_order=True)
            .with_row_index("at")
            .with_columns(
                pl.col("at").cast(pl.Int64), latest_end=pl.col("end_ns").cum_max().over("thread")
            )
            .rechunk()
        )
        self._pyramid = [self._rows["end_ns"]]

    def parents(self) -> pl.DataFrame:
        """`id, parent_id, depth` of the intervals that have a parent, in no order."""
        rows = self._rows
        queries = rows.select(
            row="at",
            at=_at - 1,
            reach=pl.max_horizontal("end_ns", pl.col("start_ns") + 1),
            possible=pl.when(pl.col("thread") == pl.col("thread").shift()).then(
                pl.col("latest_end").shift()
            ),
        )
        found = self._search(queries)
        parent = _spread(found["at"], found["row"], len(rows))
        return pl.DataFrame(
            {
                "id": rows["id"].gather(found["row"]),
                "parent_id": rows["id"].gather(found["at"]),
                "depth": _depths(parent).gather(found["row"]),
            }
        )

    def innermost(self, instants: pl.DataFrame) -> pl.Series:
        if self._rows.is_empty() or instants.is_empty():
            return pl.repeat(None, len(instants), dtype=pl.Int64, eager=True)
        queries = (
            instants.select(_thread, "start_ns")
            .with_row_index("row")
            .drop_nulls("start_ns")
            .join_asof(
                self._rows.select("thread", "start_ns", "at", possible="latest_end"),
                on="start_ns",
                by="thread",
                check_sortedness=False,
            )
            .select("row", "at", "possible", reach=pl.col("start_ns") + 1)
        )
        found = self._search(queries)
        return _spread(self._rows["id"].gather(found["at"]), found["row"], len(instants))

    def _search(self, queries: pl.DataFrame) -> pl.DataFrame:
        """Move each `at` back to the nearest row that ends at `reach` or later.

        `possible` is the latest end on the query's thread so far. Queries that it rules out are
        dropped first, so that no search leaves its thread.
        """
        climbing = queries.filter(pl.col("possible") >= _reach).drop("possible")
        stopped: list[pl.DataFrame] = []
        while not stopped or len(climbing):
            hit = self._level(len(stopped)).gather(climbing["at"]) >= climbing["reach"]
            stopped.append(climbing.filter(hit))
            climbing = climbing.filter(~hit).with_columns((_at - 1) // 2)
        found = stopped.pop()
        while stopped:
            right = found["at"] * 2 + 1
            missed = self._level(len(stopped) - 1).gather(right) < found["reach"]
            found = pl.concat([found.with_columns(at=right - missed.cast(pl.Int64)), stopped.pop()])
        return found

    def _level(self, height: int) -> pl.Series:
        """The latest end in each whole block of 2**height rows."""
        while len(self._pyramid) <= height:
            below = self._pyramid[-1]
            below = below.head(len(below) // 2 * 2)
            halves = below.gather_every(2), below.gather_every(2, offset=1)
            self._pyramid.append(halves[0].zip_with(halves[0] >= halves[1], halves[1]))
        return self._pyramid[height]


def _spread(values: pl.Series, places: pl.Series, length: int) -> pl.Series:
    """A column of nulls, but for `values` at `places`."""
    blank = pl.repeat(-1, length, dtype=values.dtype, eager=True)
    spread = blank.scatter(places, values) if len(places) else blank
    return spread.set(spread < 0, None)


def _depths(parent: pl.Series) -> pl.Series:
    """Count ancestors by pointer doubling: each round halves what is left of every chain."""
    depth, ancestor = parent.is_not_null().cast(pl.Int32), parent
    while ancestor.null_count() < len(ancestor):
        depth = depth + depth.gather(ancestor).fill_null(0)
        ancestor = ancestor.gather(ancestor)
    return depth
