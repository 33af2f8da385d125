-- The `idle_gaps` that the host caused, wholly or in part.
--
-- The host caused a gap up to the return of the next launch call, and the rest of it too if the
-- operation then began promptly.
--
-- Columns:
--   id             BIGINT   The operation that ended the gap.
--   process        INTEGER  The process.
--   device         INTEGER  The device.
--   thread         BIGINT   The thread that launched it.
--   lead_thread    BIGINT   See `host_threads`.
--   start_ns       BIGINT   When the device fell idle.
--   end_ns         BIGINT   When the operation began.
--   call_start_ns  BIGINT   When its launch call began.
--   late_ns        BIGINT   The part of the gap before that.
--   host_ns        BIGINT   The part that the host caused, which includes `late_ns`.
--   staging_ns     BIGINT   The part of that in the call of a large pageable copy.
--   is_tiny        BOOLEAN  The operation is a tiny kernel, launched singly, and one of 100 or more
--                           that its device waited for.
--   spacing_ns     BIGINT   For such a kernel, the launch latency that is not in `host_ns`.
with judged as (
    select
        gaps.id,
        gaps.process,
        gaps.device,
        gaps.thread,
        lead_thread,
        gaps.start_ns,
        gaps.end_ns,
        call_start_ns,
        late_ns,
        rest_cause,
        if(
            rest_cause = 'launch latency' and launch_delay_ns <= launch_latency_ns(),
            gaps.end_ns - gaps.start_ns,
            greatest(late_ns, least(coalesce(call_end_ns, 0), gaps.end_ns) - gaps.start_ns)
        ) as host_ns,
        if(is_staged_copy(source_memory, memory, bytes), host_ns - late_ns, 0) as staging_ns,
        kind = 'kernel' and duration_ns < tiny_kernel_ns() and coalesce(graph_id, 0) = 0
            and not contains(coalesce(call_name, ''), 'Graph') as is_short
    from idle_gaps as gaps
    join gpu_ops using (id)
    left join host_threads on host_threads.process = gaps.process and host_threads.thread = gaps.thread
    where call_start_ns is not null
)
select
    * exclude (rest_cause, is_short),
    is_short and sum(is_short::INT) over (partition by process, device) >= 100 as is_tiny,
    if(
        is_tiny and rest_cause = 'launch latency',
        least(end_ns - start_ns - host_ns, launch_latency_ns()),
        0
    ) as spacing_ns
from judged
qualify host_ns + spacing_ns > 0
