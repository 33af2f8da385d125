-- The `host_waits` that left a device with nothing to do.
--
-- Columns:
--   id           BIGINT   The call; see `api_calls`.
--   process      INTEGER  The process.
--   device       INTEGER  The device.
--   lead_thread  BIGINT   See `host_threads`.
--   gap_id       BIGINT   The gap in which it returned; see `starved_gaps`.
--   blocked_ns   BIGINT   How long it held the host up.
with waits as (
    select id, process, lead_thread, end_ns, blocked_ns
    from host_waits
    join host_threads using (process, thread)
    where blocked_ns > 0
)
select waits.id, waits.process, device, waits.lead_thread, gaps.id as gap_id, blocked_ns
from waits
asof join starved_gaps as gaps
    on gaps.process = waits.process and gaps.lead_thread = waits.lead_thread
    and waits.end_ns <= gaps.call_start_ns
where gaps.start_ns <= waits.end_ns
