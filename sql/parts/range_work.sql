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
-- A sum over a stretch of time is the difference of a running total at its two ends.
totals as materialized (
    select
        process,
        at_ns,
        sum(work_ns)::BIGINT as now_ns,
        (sum(now_ns) over (partition by process order by at_ns rows unbounded preceding))::BIGINT
            as so_far_ns
    from launched
    group by process, at_ns
),
launching as (
    select id, ranges.process, thread, start_ns, until_ns, so_far_ns - now_ns as before_ns
    from (select *, coalesce(end_ns, 9223372036854775807) as until_ns from ranges) as ranges
    asof join totals on ranges.process = totals.process and start_ns <= at_ns
    where at_ns < until_ns
),
line as materialized (
    select *, row_number() over (partition by process, thread order by at_ns, id nulls last) as place
    from (
        select
            id, launching.process, thread, start_ns as at_ns, until_ns,
            so_far_ns - before_ns as process_gpu_ns
        from launching
        asof join totals on launching.process = totals.process and until_ns > totals.at_ns
        union all by name
        from launched
    )
),
-- A frame of so many rows is many times faster than a frame of so much time.
framed as (
    select opened.*, greatest(0, latest.place - opened.place) as reach
    from (from line where id is not null) as opened
    asof left join (select process, thread, at_ns, place from line where id is null) as latest
        on latest.process = opened.process and latest.thread = opened.thread
        and opened.until_ns > latest.at_ns
    union all
    select *, 0 from line where id is null
)
select
    id,
    coalesce(sum(ops) over inside, 0)::BIGINT as gpu_ops,
    coalesce(sum(calls) over inside, 0)::BIGINT as launches,
    coalesce(sum(work_ns) over inside, 0)::BIGINT as gpu_ns,
    coalesce(max(last_ns) over inside - min(first_ns) over inside, 0) as projected_ns,
    process_gpu_ns
from framed
window inside as (
    partition by process, thread order by place rows between current row and reach following
)
qualify id is not null
