"""Each measure over a name's runs, with the band in which the gate expected it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from gputrace.reports.filters import name_pattern
from gputrace.reports.query import Query
from gputrace.reports.regressions.gate import Night, Thresholds, judge
from gputrace.reports.regressions.series import Series
from gputrace.reports.session import Session
from gputrace.reports.store import store_tables
from gputrace.schema.store import StoredRun
from gputrace.sql import catalog


def trend(
    runs: Sequence[StoredRun], measure: str | None = None, thresholds: Thresholds | None = None
) -> Query:
    """The rows of `sql/compare/trend.sql`, for runs of any names, oldest first.

    `measure` keeps the measures of that name or short name; `*` is any text.
    """
    session = Session(store_tables(runs), spans_runs=True)
    names = dict.fromkeys(run.name for run in runs)
    tables = [
        _judged(Series.read([run for run in runs if run.name == name]), thresholds or Thresholds())
        for name in names
    ]
    session.connection.register("judged", pa.concat_tables(tables))
    session.set_variable("measure_pattern", name_pattern(measure or "*"))
    return session.query(catalog.get("compare", "trend").text)


def _judged(series: Series, thresholds: Thresholds) -> pa.Table:
    nights, width = list(judge(series, thresholds)), len(series.measures)
    numbers = np.stack([_numbers(night) for night in nights], axis=1).reshape(5, -1)
    by_night, by_measure = np.divmod(np.arange(len(nights) * width), max(width, 1))

    def spread(values: list[Any], kind: pa.DataType, places: Any) -> Any:
        return pa.DictionaryArray.from_arrays(places, pa.array(values, kind))

    columns = {
        "run_id": np.array([night.run.run_id for night in nights])[by_night],
        "status": spread([night.status for night in nights], pa.string(), by_night),
        "place": by_measure,
    }
    for field in ("kind", "name", "short_name", "per"):
        texts = [getattr(each, field) for each in series.measures]
        columns[field] = spread(texts, pa.string(), by_measure)
    names = ("value_ns", "baseline_ns", "low_ns", "high_ns", "regressed")
    return pa.table(columns | dict(zip(names, numbers, strict=True)))


def _numbers(night: Night) -> Any:
    value, seen = night.sample.value, night.comparison
    if seen is None:
        return np.stack([value, *[np.full_like(value, np.nan)] * 4])
    return np.stack([value, seen.normal.value, seen.low, seen.high, seen.regressed])
