"""Traces in JSON. Each dialect is known by its content."""

from __future__ import annotations

from gputrace.ingest.readers.base import Batches, ReadOptions, Source
from gputrace.ingest.readers.json_trace import (
    chrome,
    intercept,
    kineto,
    onetrace,
    rocprofv3,
    unitrace,
    xla,
)
from gputrace.ingest.readers.json_trace.events import Trace

_HEAD_BYTES = 1 << 16


def read(source: Source, options: ReadOptions) -> Batches:
    trace = Trace(source.path, options)
    for batch in _read_dialect(trace):
        if batch.height:
            yield batch
    yield from trace.diagnostics()


def _read_dialect(trace: Trace) -> Batches:
    head = trace.head(_HEAD_BYTES)
    if rocprofv3.starts_like(head):
        return rocprofv3.read(trace)
    # Kineto's are the largest files and need no first pass, so they are known by their start.
    if kineto.starts_like(head):
        return kineto.read(trace)
    survey = trace.survey()
    for dialect in (unitrace, intercept, onetrace, xla):
        if dialect.matches(survey):
            batches: Batches = dialect.read(trace, survey)
            return batches
    if kineto.matches(survey):
        return kineto.read(trace)
    return chrome.read(trace, survey)
