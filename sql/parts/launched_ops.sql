-- The `gpu_ops`, with their call's `thread`, `call_name`, `call_start_ns` and `call_end_ns`.
--
-- These are NULL where the call is not in the trace. No filter hides an operation's call.
select
    gpu_ops.*,
    calls.thread,
    calls.name as call_name,
    calls.start_ns as call_start_ns,
    calls.end_ns as call_end_ns
from gpu_ops
left join unfiltered.api_calls as calls on calls.id = gpu_ops.api_call_id
