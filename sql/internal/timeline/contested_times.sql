-- The `alone_times` of the operations that may overlap another, or have no place in time.
--
-- Any other operation was alone for its whole duration. These are fewer, and so quicker to join.
--
-- By process.
-- Columns:
--   id        BIGINT   The operation; see `gpu_ops`.
--   process   INTEGER  Its process.
--   alone_ns  BIGINT   Time in which no other stream of the device was busy; it may be 0.
with contested as materialized (
    select id, process, device, from_ns, end_ns from stream_turns where may_overlap(gap_ns, end_ns)
)
select id, process, sum(length_ns)::BIGINT as alone_ns
from (
    select id, process, length_ns from stretches_of('contested') where id is not null
    union all
    select id, process, 0 from contested
    union all
    select id, process, 0 from gpu_ops where end_ns is null
)
group by id, process
