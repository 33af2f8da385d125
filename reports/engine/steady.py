"""The filter `--steady`: only what happens from the first steady step to the end of the last."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from gputrace.errors import UsageError

_ONE_PROCESS_HAS_ALL_OPS = "select min(process) = max(process) from unfiltered.gpu_ops"


class NoSteadySteps(UsageError):
    """The run has no loop, or its loop is not its main work."""


def prepare(run: Callable[[str], list[tuple[Any, ...]]]) -> None:
    rows = run("select process, from_ns, to_ns, op_ids from steady_stretches")
    stretches = {process: times for process, *times, _ in rows}
    if not stretches:
        remedy = "Leave out --steady, or name the range or kernel that begins a step with --step."
        raise NoSteadySteps("the run has no steady steps", remedy)
    # Lists with a time for each process. One without steps has NULL, and is kept whole.
    for place, variable in enumerate(("steady_from_ns", "steady_to_ns")):
        times = (stretches.get(process, ["null"] * 2) for process in range(max(stretches) + 1))
        listed = ", ".join(str(pair[place]) for pair in times)
        run(f"set variable {variable} = [{listed}]::BIGINT[]")
    if (ids := rows[0][-1]) and run(_ONE_PROCESS_HAS_ALL_OPS) == [(True,)]:
        run(f"set variable steady_op_ids = {ids}::BIGINT[]")


def condition(table: str) -> str:
    """GPU work belongs to the step that launched it."""
    at = "coalesce(launch_start_ns, start_ns)" if table == "gpu_ops" else "start_ns"
    begin, end = (f"getvariable('steady_{edge}_ns')[process + 1]" for edge in ("from", "to"))
    by_time = f"coalesce({at} >= {begin} and {at} < {end}, true)"
    if table != "gpu_ops":
        return by_time
    # Most queries read the ids anyway. Two columns of times cost as much as the rest of a scan.
    ids = "getvariable('steady_op_ids')::BIGINT[]"
    return f"if({ids} is null, {by_time}, id between ({ids})[1] and ({ids})[2])"
