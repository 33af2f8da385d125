-- Under which conditions a run was made, and whether its times can be trusted.
--
-- Columns:
--   source_format     VARCHAR  What wrote the trace.
--   start_ns          BIGINT   The first event.
--   end_ns            BIGINT   The last event's end.
--   gputrace_version  VARCHAR  The version that ingested it.
--   devices           VARCHAR  The models of the GPUs that did work.
--   gpus              BIGINT   How many did, counted once for each process.
--   step_name         VARCHAR  What its steps are called; NULL if it has none.
--   steps             BIGINT   How many it has.
--   replayed          BOOLEAN  Kernels were replayed to collect counters, which distorts times.
--   problem           VARCHAR  Why it is incomplete or empty; NULL if it is neither.
with used as (
    select process, device, count(*) as ops, count(duration_ns) as timed
    from gpu_ops
    group by all
)
select
    source_format,
    start_ns,
    end_ns,
    gputrace_version,
    (
        select string_agg(distinct name, ', ' order by name)
        from devices
        where exists (
            from used where used.process = devices.process and used.device = devices.device
        )
    ) as devices,
    (select count(*) from used) as gpus,
    (select min(name_family(name)) from step_windows) as step_name,
    (select coalesce(max(step), 0) from step_windows) as steps,
    exists (from diagnostics where code = 'kernel_replay') as replayed,
    coalesce(
        (
            select min(message)
            from diagnostics
            where severity = 'error' or code in ('hang', 'event_cap')
        ),
        (
            select case
                when coalesce(sum(timed), 0) = 0 then 'The run has no timed GPU work.'
                when sum(timed) < 0.99 * sum(ops) then 'Over 1% of its GPU operations have no time.'
            end
            from used
        )
    ) as problem
from runs
