-- The GPUs that keep the others waiting. It has no rows when nobody is slow.
--
-- Columns:
--   process   INTEGER  The process.
--   rank      INTEGER  Its rank; NULL if the trace does not tell.
--   device    INTEGER  The device.
--   cost_ns   BIGINT   How long the median GPU waited for it, in all.
--   cause     VARCHAR  `compute` if its kernels take longer, else `host`.
--   evidence  VARCHAR  The same in words.
select
    process,
    rank,
    device,
    least(late_ns, span_ns) as cost_ns,
    cause,
    format(
        '{} came last to {:,} of {:,} collectives, and was late for {:.1f} % of its time; {}.',
        concat(
            coalesce('Rank ' || rank, 'Process ' || process),
            if(
                process in (select process from gpu_ops group by 1 having min(device) < max(device)),
                ', device ' || device || ',',
                ''
            )
        ),
        last_arrivals,
        matched,
        percent(least(late_ns, span_ns), span_ns),
        if(
            cause = 'compute',
            'its kernels take longer than the others''',
            'its kernels do not explain that, so look at its host and its copies'
        )
    ) as evidence
from rank_lateness
where is_straggler
