-- The `host_waits`, with the GPU idle time that each caused, as `cost_ns`, and its `device`.
--
-- Waits with no launch between them share their cost, by how long each held the host up.
with shares as (
    select
        id,
        device,
        drained_ns * sum(blocked_ns) over so_far // sum(blocked_ns) over together
        - drained_ns * (sum(blocked_ns) over so_far - blocked_ns) // sum(blocked_ns) over together
            as cost_ns
    from draining_waits
    join (select drain_id as gap_id, sum(sync_ns) as drained_ns from host_delays group by all)
        using (gap_id)
    window together as (partition by gap_id), so_far as (partition by gap_id order by id)
)
select host_waits.*, device, coalesce(cost_ns, 0)::BIGINT as cost_ns
from host_waits
left join shares using (id)
