"""Every diagnostic code. `docs/diagnostics.md` is made from this."""

from __future__ import annotations

from typing import Literal, NamedTuple

# error: records were lost, so the run is incomplete. warning: a record was changed, or a number
# may mislead. info: ordinary, but worth a count.
Severity = Literal["info", "warning", "error"]


class Code(NamedTuple):
    severity: Severity
    text: str


CAPTURE: dict[str, Code] = {
    "dropped_records": Code("error", "The profiler dropped records."),
    "incomplete": Code("error", "The recording was cut short, so its last records are missing."),
}

JSON_READERS: dict[str, Code] = {
    "truncated": Code("error", "The file was cut short; its whole events were kept."),
}

TABLE_READERS: dict[str, Code] = {
    "unknown_records": Code("warning", "Records of a kind that gputrace does not read."),
    "unread_tables": Code("info", "The source has other events, which gputrace does not read."),
    "profiler_messages": Code("info", "The profiler left warnings of its own."),
    "invalid_text": Code("info", "Names are not UTF-8; their bad bytes were replaced."),
}

# Found again at every ingest, so never written to a raw file.
ANALYSIS: dict[str, Code] = {
    "no_gpu_activity": Code("warning", "The trace has no GPU activity."),
    "ranks_by_order": Code("info", "No file states its rank, so they are ranked in name order."),
    "no_timeline": Code("info", "GPU operations have a duration but no start or end."),
    "unfinished_ops": Code("warning", "GPU operations were never timed; their times are NULL."),
    "invalid_ops": Code("warning", "GPU operations have impossible times; their times are NULL."),
    "unlinked_ops": Code("info", "GPU operations have no launch call in the trace; all are kept."),
    "op_before_launch": Code("info", "GPU operations start before their launch: clocks differ."),
    "stream_overlap": Code(
        "warning", "GPU operations overlap on one stream, so sums exceed busy time."
    ),
    "unfinished_calls": Code("warning", "API calls had not returned; their ends are NULL."),
    "invalid_calls": Code("warning", "API calls have impossible times; their times are NULL."),
    "unclosed_ranges": Code("warning", "Ranges were never closed; their ends are NULL."),
    "invalid_ranges": Code("warning", "Ranges have impossible times; their times are NULL."),
    "unmatched_range_ends": Code("warning", "Range ends have no start, and so no name or row."),
    "unmatched_marker_data": Code("warning", "Marker payloads have no marker, and so no row."),
    "unlinked_counters": Code("info", "Counter values name a kernel that is not in the trace."),
}

CODES = CAPTURE | JSON_READERS | TABLE_READERS | ANALYSIS
