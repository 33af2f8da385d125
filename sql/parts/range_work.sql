-- The GPU work that was launched while each range was open.
--
-- A range in which its process launched nothing has no row. Ranges and launches are put on one
-- time line, where a range's work is a window frame; so the cost does not grow with nesting.
--
-- Columns:
--   id              BIGINT  The range; see `ranges`.
--   gpu_ops         BIGINT  Operations whose launch call began in it, on its thread.
--   launches        BIGINT  Those calls; one that launches a graph has many operations.
--   gpu_ns          BIGINT  The sum of their durations.
--   projected_ns    BIGINT  From the start of the first of them to the end of the last.
--   process_gpu_ns  BIGINT  As `gpu_ns`, for launches on any thread of the process.
with
launched as materialized (
    select
        process,
        thread,
        call_start_ns as at_ns,
        count(*) as ops,
        count(distinct api_call_id) as calls,
        coalesce(sum(duration_ns), 0)::BIGINT as work_ns,
        min(start_ns) as first_ns,
        max(end_ns) as last_ns
    from launched_ops
    where call_start_ns is not null
    group by all
),
launching as (
    select
        ranges.id,
        ranges.process,
        ranges.thread,
        ranges.start_ns as at_ns,
        coalesce(ranges.end_ns, 9223372036854775807) - ranges.start_ns - 1 as reach_ns
    from ranges
    asof join launched on ranges.process = launched.process and ranges.start_ns <= launched.at_ns
    where launched.at_ns < coalesce(ranges.end_ns, 9223372036854775807)
),
line as (
    from launching
    union all by name
    select *, 0 as reach_ns from launched
)
select
    id,
    coalesce(sum(ops) over on_thread, 0)::BIGINT as gpu_ops,
    coalesce(sum(calls) over on_thread, 0)::BIGINT as launches,
    coalesce(sum(work_ns) over on_thread, 0)::BIGINT as gpu_ns,
    coalesce(max(last_ns) over on_thread - min(first_ns) over on_thread, 0) as projected_ns,
    (sum(work_ns) over in_process)::BIGINT as process_gpu_ns
from line
window
    on_thread as (
        partition by process, thread order by at_ns range between current row and reach_ns following
    ),
    in_process as (
        partition by process order by at_ns range between current row and reach_ns following
    )
qualify id is not null
