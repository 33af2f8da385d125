-- The measures of a store that `check` and trends follow.
--
-- They are all that ever held 0.01% of a run's GPU time, up to the largest 2,000 of each kind.
--
-- Columns:
--   kind        VARCHAR   As in `measures`.
--   name        VARCHAR   As in `measures`.
--   short_name  VARCHAR   As in `measures`.
--   per         VARCHAR   As in `measures`.
--   paced_by    VARCHAR   As in the first run that has it.
--   run_ids     BIGINT[]  The runs that have it.
--   values_ns   DOUBLE[]  Its value in each.
--   errors_ns   DOUBLE[]  Its standard error in each.
--   floors_ns   DOUBLE[]  Its least noise in each.
--   calls       DOUBLE[]  Its calls for each step, in each.
with sized as (
    select
        *,
        value_ns / sum(value_ns) filter (kind not in ('total', 'idle', 'pause', 'range'))
            over (partition by run_id, per) as share
    from unfiltered.measures
    where kind != 'api'
)
select
    kind,
    name,
    min(short_name) as short_name,
    per,
    arg_min(paced_by, run_id) as paced_by,
    list(run_id) as run_ids,
    list(value_ns) as values_ns,
    list(coalesce(error_ns, 0)) as errors_ns,
    list(floor_ns) as floors_ns,
    list(calls / steps) as calls
from sized
group by kind, name, per
having kind = 'total' or max(share) >= 0.0001
qualify row_number() over (partition by kind order by max(share) desc, name, per) <= 2000
order by per desc, kind != 'total', max(value_ns) desc, kind, name
