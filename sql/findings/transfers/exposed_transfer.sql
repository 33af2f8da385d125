-- Copies between host and device ran with nothing beside them.
--
-- Large pageable copies have a finding of their own, and small copies are too short to hide.
with
transfers as (
    select id, process, device, name, coalesce(alone_ns, duration_ns) as alone_ns
    from classed_ops
    left join (select id, alone_ns from contested_times) using (id)
    where class = 'copy'
        and direction in ('host_to_device', 'device_to_host')
        and not (source_memory = 'managed' and memory = 'managed' and api_call_id is null) is true
        and duration_ns > tiny_kernel_ns()
        and not is_staged_copy(source_memory, memory, bytes)
),
by_name as (
    select process, device, name, count(*) as calls, sum(alone_ns) as spent_ns,
        max((alone_ns, -id)) as largest
    from transfers
    where alone_ns > 0
    group by all
),
computing as (select process, device, sum(duration_ns) as kernel_ns from kernels group by all)
select
    process,
    device,
    sum(spent_ns) as cost_ns,
    -max(largest)[2] as example_id,
    format(
        '{} between host and device ran with nothing beside them: {}.',
        counted(sum(calls), 'transfer'),
        costliest(name, spent_ns)
    ) as evidence,
    if(
        sum(spent_ns) > 2 * coalesce(any_value(kernel_ns), 0),
        'Send less: keep the data on the device, or use a smaller type. The kernels are too short to '
        || 'hide most of these copies on a second stream.',
        'Transfer the next input on a second stream while the kernels work on this one, or keep the '
        || 'data on the device.'
    ) as remedy,
    'select name, count(*) as calls, sum(bytes) as bytes, sum(alone_ns) as alone_ns from copies '
    || 'join alone_times using (id) group by all order by 4 desc' as query
from by_name
left join computing using (process, device)
group by process, device
