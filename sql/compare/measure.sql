-- One run's measures: what `diff` compares, and what a store keeps of each run.
--
-- Steps with no GPU work are left out, and so is the first of four or more if the variable
-- `skips_warmup` is set. With `isolates_steps`, idle time before a step's first operation is too.
-- `step_title` renames the steps, so that two unlike ranges meet in one row.
-- The view `measures` explains the columns.
--
-- Columns:
--   kind        VARCHAR  What kind of thing was measured.
--   name        VARCHAR  Which one.
--   short_name  VARCHAR  The same for people.
--   per         VARCHAR  `step` or `run`.
--   paced_by    VARCHAR  `device`, `bus` or `host`.
--   steps       BIGINT   The steps that were measured.
--   calls       BIGINT   How often it happened.
--   total_ns    BIGINT   The sum of its times.
--   bytes       BIGINT   What it moved.
--   value_ns    DOUBLE   `total_ns / steps`.
--   error_ns    DOUBLE   The standard error of `value_ns`.
--   floor_ns    DOUBLE   The noise between runs that is assumed at the least.
with
ops as materialized (
    select
        id, process, device, stream, kind, class, name, short_name, start_ns, duration_ns,
        added_busy_ns, gap_ns, step,
        coalesce(bytes, dram_bytes) as bytes,
        hash(grid_x, grid_y, grid_z, block_x, block_y, block_z, bytes) as shape,
        case
            when class = 'communication' or 'pageable' in (source_memory, memory) then 'host'
            when kind = 'copy' and direction is distinct from 'device_to_device' then 'bus'
            else 'device'
        end as paced_by
    from classed_ops
    left join (select id, step from step_ops) using (id)
    left join (select id, dram_bytes::BIGINT as dram_bytes from kernel_counters) using (id)
),
worked as materialized (select step from ops where step is not null group by step),
measured as materialized (
    from worked
    qualify getvariable('skips_warmup') is null or count(*) over () < 4 or step > min(step) over ()
),
windows as materialized (from step_windows where step in (from worked)),
work as materialized (
    select
        * exclude (shape),
        -- Without steps, the spread is taken among like launches that follow the same operation.
        case when step is null then
            hash(shape, lag(hash(name)) over (partition by process, stream order by id))
        end as context,
        case
            when start_ns is null or step is null and exists (from worked) then null
            when id = min(id) over (partition by process, device, step)
                and (getvariable('isolates_steps')::BOOL or step = (select min(step) from worked))
                then 0
            else greatest(gap_ns, 0)
        end as idle_ns
    from ops
),
step_titles as (
    select
        name,
        coalesce(
            getvariable('step_title')::VARCHAR, if(count(*) over () > 1, name_family(name), name)
        ) as title
    from step_names
),
host_events as (
    select 'api' as kind, name, process, start_ns, duration_ns
    from api_calls
    where not is_hidden(name, domain = 'profiler')
    union all
    select 'range', coalesce(title, name), process, start_ns, duration_ns
    from ranges
    left join step_titles using (name)
    where kind in ('nvtx', 'annotation') and not is_operator(kind, name)
),
idle as materialized (
    select id, coalesce(range, 'no range') as range, step, context,
        sum(pieces.idle_ns)::BIGINT as ns, count(*) as pieces
    from idle_pieces as pieces
    join work using (id)
    where work.idle_ns > 0
    group by all
),
events(kind, name, short_name, paced_by, step, context, ns, bytes, calls) as (
    select kind, name, short_name, paced_by, step, context, duration_ns, bytes, 1
    from work
    union all
    select 'total', 'compute', null, paced_by, step, context, duration_ns, bytes, 1
    from work
    where class = 'compute'
    union all
    select 'total', unnest(['GPU busy', 'GPU span']), null, paced_by, step, context, added_busy_ns,
        bytes, 1
    from work
    where start_ns is not null
    union all
    select 'total', unnest(['GPU idle', 'GPU span']), null, 'host', step, context, idle_ns, null,
        unnest([1, 0])
    from work
    where idle_ns is not null
    union all
    select 'idle', 'idle in ' || range, null, 'host', step, context, ns, null, pieces
    from idle
    union all
    -- A host's noise is spread over many short gaps, and in their sum it can hide a new long one.
    select 'pause', 'longest pause in ' || range, null, 'host', step, null, max(ns), null, 1
    from idle
    where step is not null
    group by range, step
    union all
    select kind, hosts.name, null, 'host', if(hosts.start_ns < windows.end_ns, step, null), null,
        duration_ns, null, 1
    from host_events as hosts
    asof left join windows on hosts.process = windows.process and hosts.start_ns >= windows.start_ns
),
samples as (
    select
        kind,
        coalesce(name, '[unnamed]') as name,
        if(step is null, 'run', 'step') as per,
        min(short_name) as short_name,
        sum(calls) as calls,
        coalesce(sum(ns), 0) as ns,
        sum(bytes) as bytes,
        sum(ns) filter (bytes is not null) as moving_ns,
        sum(ns) filter (paced_by = 'host') as host_ns,
        sum(ns) filter (paced_by = 'bus') as bus_ns,
        count(ns) * var_samp(ns) as variance
    from events
    where step is null or step in (from measured)
    group by kind, events.name, step, if(step is null, context, null)
),
summed as (
    select
        kind,
        name,
        coalesce(min(short_name), name) as short_name,
        per,
        case
            when sum(host_ns) >= 0.05 * sum(ns) then 'host'
            when sum(bus_ns) > 0 then 'bus'
            else 'device'
        end as paced_by,
        if(per = 'step', (select count(*) from measured), 1) as steps,
        sum(calls)::BIGINT as calls,
        sum(ns)::BIGINT as total_ns,
        -- Bytes that are known for only some of the time would understate the bandwidth.
        if(sum(moving_ns) >= 0.99 * sum(ns), sum(bytes), null)::BIGINT as bytes,
        sum(ns::DOUBLE * ns) as squares,
        sum(variance) as variance,
        least_noise('device') * sum(ns)
            + (least_noise('bus') - least_noise('device')) * coalesce(sum(bus_ns), 0)
            + (least_noise('host') - least_noise('device')) * coalesce(sum(host_ns), 0) as floors_ns
    from samples
    group by kind, name, per
)
select
    * exclude (squares, variance, floors_ns),
    total_ns / steps as value_ns,
    sqrt(if(
        per = 'step',
        greatest(0, squares - total_ns::DOUBLE * total_ns / steps) / nullif(steps * (steps - 1), 0),
        variance
    )) as error_ns,
    -- A range that mostly waits for the GPU is as steady as the GPU, and its steps show that.
    least(floors_ns / steps, case when kind = 'range' and steps > 2 then
        greatest(error_ns * sqrt(steps), least_noise('device') * value_ns)
    end) as floor_ns
from summed
order by kind, per, total_ns desc, name
