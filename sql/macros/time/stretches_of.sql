-- `stretches_of('turns')`: the `busy_stretches` that those `stream_turns` make.
create macro stretches_of(turns) as table
with
edges as (
    select id, process, device, unnest([from_ns, end_ns]) as at_ns, unnest([1, -1]) as change
    from query_table(turns)
    where end_ns > from_ns
),
-- While one operation runs, the sum of the ids of all that run is its id.
swept as (
    select
        process,
        device,
        sum(change) over so_far as running,
        sum(change * id) over so_far as id_sum,
        lead(at_ns) over so_far - at_ns as length_ns
    from edges
    window so_far as (partition by process, device order by at_ns rows unbounded preceding)
)
select
    process,
    device,
    running::BIGINT as busy_streams,
    if(running = 1, id_sum, null)::BIGINT as id,
    length_ns
from swept
where running > 0 and length_ns > 0
