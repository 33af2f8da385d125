-- Each process's steady state: from its first step that is not warm-up, to the end of its last.
--
-- Steps in which the profiler was learning cut the run, and then it is the longest piece.
--
-- A process has none if those steps hold under half of the GPU time from their start on, or, if
-- they are fewer than three, under half of all its GPU time. They are then not its main work.
--
-- Small: A row for each process.
-- Columns:
--   process        INTEGER  The process.
--   from_ns        BIGINT   Start, on the host.
--   to_ns          BIGINT   End, on the host.
--   warmup_steps   BIGINT   The steps before it.
--   before_gpu_ns  BIGINT   The sum of the GPU work that was launched before it.
--   after_gpu_ns   BIGINT   The same after it.
--   op_ids         BIGINT[] Its first and last `gpu_ops`, if all between those are its own too.
with
numbered as (
    select
        *,
        sum((is_learning is true)::INTEGER) over (partition by process order by step) as piece,
        count(*) over (partition by process) as steps
    from step_windows
),
stretches as materialized (
    select
        process,
        min(start_ns) as from_ns,
        max(end_ns) as to_ns,
        min(step) - 1 as warmup_steps,
        any_value(steps) as steps,
        max(step) < any_value(steps) as is_cut
    from numbered
    where not is_warmup
    group by process, piece
    qualify row_number() over (partition by process order by count(*) desc, piece desc) = 1
),
work as (
    select
        process,
        coalesce(sum(duration_ns) filter (at_ns < from_ns), 0)::BIGINT as before_gpu_ns,
        coalesce(sum(duration_ns) filter (at_ns >= to_ns), 0)::BIGINT as after_gpu_ns,
        sum(duration_ns) filter (at_ns >= from_ns and at_ns < to_ns) as within_gpu_ns,
        [min(steady_id), max(steady_id)] as ids,
        if(ids[2] - ids[1] + 1 = count(steady_id), ids, null) as op_ids
    from (
        select
            process, duration_ns, from_ns, to_ns,
            coalesce(launch_start_ns, start_ns) as at_ns,
            if(at_ns < from_ns or at_ns >= to_ns, null, id) as steady_id
        from unfiltered.gpu_ops
        join stretches using (process)
    )
    group by process
)
select process, from_ns, to_ns, warmup_steps, before_gpu_ns, after_gpu_ns, op_ids
from stretches
join work using (process)
where is_cut or within_gpu_ns >= after_gpu_ns + if(steps < 3, before_gpu_ns, 0)
