-- The GPU stood idle while the host was busy with something else.
with
costs as (
    select
        process,
        device,
        sum(other_ns) as cost_ns,
        count(*) as gaps,
        max(other_ns) as longest_ns,
        2 * coalesce(sum(other_ns) filter (other_ns >= stall_ns()), 0) > cost_ns as is_stalling
    from host_delays
    where other_ns > 0
    group by all
),
by_range as (
    select delays.process, delays.device, range, sum(idle_ns::DOUBLE * other_ns / gap_ns) as spent_ns
    from host_delays as delays
    join idle_pieces using (id)
    where other_ns > 0
    group by all
),
places as (
    select process, device, costliest(coalesce(range, 'no range'), spent_ns) as listed
    from by_range
    group by all
    having count(range) > 0
)
select
    process,
    device,
    cost_ns,
    concat(
        format('The GPU had no work {}, for up to {}.', counted(gaps, 'time'), duration_text(longest_ns)),
        ' The host was mostly in ' || listed || '.'
    ) as evidence,
    if(
        is_stalling,
        'Take that work off the launching thread, or start it earlier: prefetch input in workers, '
        || 'and log and save asynchronously.',
        'The host launches more slowly than the GPU runs. Give each launch more work (larger '
        || 'batches, fused kernels, torch.compile), or replay a CUDA graph. Profiling slows the '
        || 'host too, so confirm the gain without it.'
    ) as remedy,
    'select cause, range, sum(idle_ns) as idle_ns from idle_pieces group by all order by 3 desc'
        as query
from costs
left join places using (process, device)
