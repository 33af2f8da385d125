-- Copies from or to pageable memory held the GPU up.
with
staging as (select id, staging_ns from host_delays where staging_ns > 0)
select
    process,
    device,
    sum(coalesce(alone_ns, duration_ns) + coalesce(staging_ns, 0)) as cost_ns,
    arg_max(id, (duration_ns, -id)) as example_id,
    concat(
        format('{} took {}', counted(count(*), 'pageable copy'), duration_text(sum(duration_ns))),
        ' for ' || format_bytes(sum(bytes)::BIGINT)
        || ', at ' || round(sum(bytes) / nullif(sum(duration_ns), 0), 1) || ' GB/s',
        '. The driver stages them through a buffer of its own, and the host waits meanwhile.'
    ) as evidence,
    case
        when any_value(framework) != 'pytorch' then 'Pin the host memory (cudaMallocHost), and copy '
            || 'with cudaMemcpyAsync on a stream of its own, so that the copies run beside the kernels.'
        when 2 * sum(bytes) filter (direction = 'device_to_host') > sum(bytes) then 'Do that work on '
            || 'the device, and fetch only its result. Or copy into a pinned tensor, with '
            || 'non_blocking=True.'
        else 'Pin the input (pin_memory=True in the DataLoader, or tensor.pin_memory()), and copy '
            || 'with non_blocking=True.'
    end as remedy,
    'select name, count(*) as calls, sum(bytes) as bytes, sum(duration_ns) as total_ns from copies '
    || 'where is_staged_copy(source_memory, memory, bytes) group by all order by 4 desc' as query
from classed_ops
left join (select id, alone_ns from contested_times) using (id)
left join staging using (id)
join program_traits using (process)
where class = 'copy' and is_staged_copy(source_memory, memory, bytes) and end_ns is not null
group by process, device
