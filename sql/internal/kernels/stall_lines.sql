-- PC samples by function, line and reason, each with its part of the kernel's time.
--
-- A kernel that the filters leave out has no rows.
--
-- Columns:
--   name           VARCHAR  The function.
--   short_name     VARCHAR  The same for people.
--   file           VARCHAR  The source file.
--   line           INTEGER  The line.
--   reason         VARCHAR  The stall.
--   samples        BIGINT   Its samples.
--   share_percent  DOUBLE   Their part of the function's samples.
--   estimated_ns   BIGINT   That part of the kernel's time; NULL if no kernel has this name.
--   local_bytes    INTEGER  The kernel's local memory for each thread, by its record or its module.
with
sampled as (
    select
        process, device, name, file, line, reason,
        sum(samples) as samples,
        max(local_bytes) as local_bytes,
        sum(sum(samples)) over (partition by process, device, name) as all_samples
    from pc_samples
    where samples > 0
    group by process, device, name, file, line, reason
),
timed as (
    select
        process, device, name,
        min(short_name) as short_name, sum(duration_ns) as total_ns, max(local_bytes) as local_bytes
    from kernels
    where name in (select distinct name from pc_samples)
    group by all
),
recorded as (
    select distinct name from unfiltered.gpu_ops where name in (select distinct name from pc_samples)
)
select
    sampled.name,
    coalesce(min(min(short_name)) over (partition by sampled.name), sampled.name) as short_name,
    file,
    line,
    reason,
    sum(samples)::BIGINT as samples,
    percent(sum(samples), sum(sum(samples)) over (partition by sampled.name)) as share_percent,
    sum(total_ns * (samples / all_samples))::BIGINT as estimated_ns,
    max(greatest(sampled.local_bytes, timed.local_bytes)) as local_bytes
from sampled
left join timed on timed.process = sampled.process
    and timed.device is not distinct from sampled.device
    and timed.name = sampled.name
left join recorded on recorded.name = sampled.name
where timed.name is not null or recorded.name is null
group by sampled.name, file, line, reason
