-- How long each GPU operation had its device to itself.
--
-- Only that time is sure to be won back by making the operation faster.
--
-- By process.
-- Columns:
--   id        BIGINT  The operation; see `gpu_ops`. One that was never alone has no row.
--   alone_ns  BIGINT  Time in which no other stream of the device was busy.
select id, coalesce(contested_times.alone_ns, duration_ns) as alone_ns
from gpu_ops
left join contested_times using (id)
where coalesce(contested_times.alone_ns, duration_ns) > 0
