-- The step of each GPU operation that has one.
--
-- An operation belongs to the step in which its launch call began, on whichever thread of the
-- process. Only in a process with no launch calls at all does its own start decide.
--
-- Columns:
--   id       BIGINT   The operation; see `gpu_ops`.
--   process  INTEGER  Its process.
--   step     BIGINT   Its step; see `step_windows`.
with placed as (
    select
        id,
        process,
        if(
            process in (select process from gpu_ops group by process having count(api_call_id) = 0),
            start_ns,
            call_start_ns
        ) as at_ns
    from launched_ops
)
select placed.id, placed.process, windows.step
from placed
asof join step_windows as windows
    on placed.process = windows.process and placed.at_ns >= windows.start_ns
where placed.at_ns < windows.end_ns
