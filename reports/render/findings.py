"""Findings as text for a terminal, and as Markdown."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from gputrace import units
from gputrace.reports.render.formats import markdown_text
from gputrace.reports.render.table import BOLD, DIM, Screen
from gputrace.text import printable

Finding = dict[str, Any]
_INDENT = "   "


def headline(run_ns: int | None, gpu_span_ns: int | None, gpu_busy_ns: int | None) -> str:
    if run_ns is None or gpu_span_ns is None or gpu_busy_ns is None:
        return "There is no GPU timeline to judge. Record one, with both API and GPU tracing on."
    busy = units.percent(100 * gpu_busy_ns / gpu_span_ns) if gpu_span_ns else "none"
    return (
        f"The run took {units.duration(run_ns)}. GPU work spans {units.duration(gpu_span_ns)} "
        f"of it, and the GPU was busy for {busy} of that."
    )


def verdict(count: int) -> str:
    return f"{units.counted(count, 'finding')}:" if count else "Nothing found costs 1% of the run."


def text(
    lead: str, findings: Sequence[Finding], screen: Screen, *, name_devices: bool
) -> Iterator[str]:
    yield from screen.paragraph(lead)
    for number, finding in enumerate(findings, start=1):
        yield ""
        yield screen.paint(printable(f"{number}. {_title(finding, name_devices)}"), BOLD)
        for words in _sentences(finding):
            yield from textwrap.wrap(
                printable(words),
                min(screen.width or 100, 100),
                initial_indent=_INDENT,
                subsequent_indent=_INDENT,
                break_on_hyphens=False,
            )
        if finding["query"]:  # on one line, so that it can be copied
            yield _INDENT + screen.paint(f"SQL: {printable(finding['query'])}", DIM)


def markdown(
    lead: str, findings: Sequence[Finding], _: Screen, *, name_devices: bool
) -> Iterator[str]:
    yield markdown_text(lead)
    for number, finding in enumerate(findings, start=1):
        yield from ("", f"### {number}. {markdown_text(_title(finding, name_devices))}")
        for words in _sentences(finding):
            yield from ("", markdown_text(words))
        if finding["query"]:
            yield from ("", f"    {printable(finding['query'])}")


def _sentences(finding: Finding) -> list[str]:
    return [finding["evidence"] or "", f"Fix: {finding['remedy']}"]


def _title(finding: Finding, name_devices: bool) -> str:
    if finding["cost_ns"] is None:
        return str(finding["code"])
    title = f"{finding['code']}: {'about' if finding['is_estimate'] else 'up to'} "
    title += units.duration(finding["cost_ns"])
    if finding["share_percent"] is not None:
        title += f", {units.percent(finding['share_percent'])} of the run"
    owner = "process" if finding["rank"] is None else "rank"
    place = [f"{key} {finding[key]}" for key in (owner, "device") if finding[key] is not None]
    return f"{title} ({', '.join(place)})" if name_devices and place else title
