-- Each stretch in which a device ran nothing, with the operation that ended it.
--
-- Columns:
--   id             BIGINT   That operation; see `gpu_ops`.
--   process        INTEGER  The process.
--   device         INTEGER  The device.
--   thread         BIGINT   The thread that launched it.
--   start_ns       BIGINT   When the device fell idle.
--   end_ns         BIGINT   When the operation began.
--   call_name      VARCHAR  The function that launched it.
--   call_start_ns  BIGINT   When its launch call began.
--   call_end_ns    BIGINT   When that returned.
--   late_ns        BIGINT   The first part of the gap, before the call began: the host was late.
--   stuck_ns       BIGINT   The last part, after the call had returned and all work had ended.
--   rest_cause     VARCHAR  The cause of the rest: `waiting on another stream`, `launch latency`,
--                           or `unknown` if the call is not in the trace, or if `stuck_ns` is far
--                           too long to be latency.
with
gaps as (
    select
        id,
        process,
        device,
        stream,
        thread,
        start_ns - idle_before_ns as from_ns,
        start_ns as to_ns,
        call_name,
        call_start_ns,
        call_end_ns
    from spaced_ops
    where idle_before_ns > 0
),
-- Only a process with several streams can wait for one.
endings as (
    select process, end_ns, max({device: device, stream: stream}) as place
    from unfiltered.gpu_ops
    where end_ns > start_ns and process in (
        select process from (select distinct process, device, stream from unfiltered.gpu_ops)
        group by process
        having count(*) > 1
    )
    group by all
)
select
    id,
    gaps.process,
    device,
    thread,
    from_ns as start_ns,
    to_ns as end_ns,
    call_name,
    call_start_ns,
    call_end_ns,
    greatest(0, least(coalesce(call_start_ns, from_ns), to_ns) - from_ns) as late_ns,
    greatest(0, to_ns - greatest(from_ns, call_end_ns, endings.end_ns)) as stuck_ns,
    case
        when call_start_ns is null then 'unknown'
        -- It was already queued when the last work before it ended, and that ran elsewhere.
        when call_end_ns <= endings.end_ns and if(
            place.device is not distinct from device,
            place.stream != stream,
            to_ns - greatest(from_ns, call_end_ns) > launch_latency_ns()
        ) then 'waiting on another stream'
        when stuck_ns > stall_ns() then 'unknown'
        else 'launch latency'
    end as rest_cause
from gaps
asof left join endings on gaps.process = endings.process and to_ns >= endings.end_ns
