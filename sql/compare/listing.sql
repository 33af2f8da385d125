-- The runs of a store, oldest first.
--
-- Columns:
--   run_id       BIGINT     Counts up as runs are added, and is never given twice.
--   name         VARCHAR    Its name.
--   added_at     TIMESTAMP  When it was added, in UTC.
--   duration_ns  BIGINT     The length of its trace.
--   steps        BIGINT     How many steps it has.
--   devices      VARCHAR    Its GPUs' models.
--   state        VARCHAR    Any of `incomplete`, `replayed`, `accepted` and `pruned`.
--   labels       JSON       Its labels.
select
    run_id,
    name,
    added_at,
    duration_ns,
    steps,
    devices,
    nullif(concat_ws(
        ', ',
        if(complete, null, 'incomplete'),
        if(replayed, 'replayed', null),
        if(accepted is null, null, 'accepted'),
        if(pruned, 'pruned', null)
    ), '') as state,
    labels
from runs
order by run_id
