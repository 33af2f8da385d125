-- The critical path as stretches of time that follow each other without gap or overlap.
--
-- They are cut at the steps' edges, so those of a step add up to its length. A process with no steps
-- is taken whole. Filters choose steps; they never take a link out of the chain.
--
-- Columns:
--   process      INTEGER  The process.
--   step         BIGINT   The step; NULL in a process that has none.
--   start_ns     BIGINT   Start.
--   duration_ns  BIGINT   Length.
--   kind         VARCHAR  `host`, `launch` (from the call's start to the operation's), `compute`,
--                         `communication`, `copy`, `gap` (between two operations) or `sync` (from an
--                         operation's end to the return of the call that waited for it).
--   name         VARCHAR  The operation, the call, or the range that the host was in.
--   device       INTEGER  An operation's device.
--   stream       BIGINT   Its stream.
--   thread       BIGINT   The host's thread.
with
path as materialized (
    select
        critical_ops.*,
        if(critical_ops.id < 0, 9223372036854775807, critical_ops.id) as place,
        op_class(ops.kind, ops.name) as class,
        ops.short_name,
        ops.device,
        ops.stream,
        calls.name as call_name
    from critical_ops
    left join unfiltered.gpu_ops as ops using (id)
    left join unfiltered.api_calls as calls on calls.id = critical_ops.api_call_id
),
-- Each cut starts a link, which lasts until the next cut.
cuts as (
    select
        process, place, 1 as part, ready_ns as at_ns,
        if(left_ns is null, 'gap', 'sync') as kind, wait_name as name, thread
    from path
    where ready_ns < coalesce(resumed_ns, start_ns)
    union all by name
    select
        process, place, 2 as part, coalesce(resumed_ns, -9223372036854775807) as at_ns,
        'host' as kind, thread
    from path
    where left_ns is not null
    union all by name
    select process, place, 3 as part, left_ns as at_ns, 'launch' as kind, call_name as name, thread
    from path
    where left_ns < start_ns
    union all by name
    select
        process, place, 4 as part, start_ns as at_ns, class as kind, short_name as name, device, stream
    from path
    where id >= 0
),
links as materialized (
    select kept.*, phase_thread
    from (
        from cuts
        qualify lead(at_ns, 1, 9223372036854775807) over (
            partition by process order by at_ns, place, part
        ) > at_ns
    ) as kept
    left join host_threads as known
        on known.process = kept.process and known.thread is not distinct from kept.thread
),
phases as materialized (
    select process, thread as phase_thread, start_ns as at_ns, name
    from phase_stretches
    where (process, thread) in (select (process, phase_thread) from links where kind = 'host')
),
windows as materialized (
    select process, step, start_ns, end_ns
    from step_windows
    where range_id in (select id from ranges) or (process, step) in (select (process, step) from step_ops)
    union all
    select process, null, min(start_ns), max(end_ns)
    from (
        select process, start_ns, end_ns from gpu_ops
        union all
        select process, start_ns, end_ns from api_calls
    )
    where process not in (select process from step_windows)
    group by process
),
moments as (
    select process, at_ns from links
    union
    select process, unnest([start_ns, end_ns]) from windows
    union
    select process, phases.at_ns
    from phases
    asof join links using (process, at_ns)
    where kind = 'host' and links.phase_thread = phases.phase_thread
),
pieces as (
    select process, at_ns, lead(at_ns) over (partition by process order by at_ns) as until_ns
    from moments
    where process in (select process from gpu_ops where end_ns is not null)
),
placed as materialized (
    select pieces.*, step, kind, name, device, stream, thread, phase_thread
    from pieces
    asof join windows on windows.process = pieces.process and pieces.at_ns >= windows.start_ns
    asof join links on links.process = pieces.process and pieces.at_ns >= links.at_ns
    where pieces.at_ns < windows.end_ns
)
select process, step, at_ns as start_ns, until_ns - at_ns as duration_ns, kind, name, device, stream, thread
from (
    from placed where kind != 'host'
    union all
    select on_host.* replace (phases.name as name)
    from (from placed where kind = 'host') as on_host
    asof left join phases using (process, phase_thread, at_ns)
)
