-- The page's trends for one name, over its last 120 runs. It reads `trend`, that query's rows.
--
-- It takes six measures: up to three that regressed in the latest run, the GPU's span and idle
-- time, and then the largest pieces of GPU work.
--
-- Columns:
--   measure    VARCHAR    The measure's short name.
--   kind       VARCHAR    As in `measures`.
--   per        VARCHAR    `step` or `run`.
--   is_red     BOOLEAN    It regressed in the latest run.
--   latest_ns  DOUBLE     Its value in the latest run that has it.
--   run_ids    BIGINT[]   The runs.
--   statuses   VARCHAR[]  Their verdicts.
--   values_ns  DOUBLE[]   Its value in each.
--   lows_ns    DOUBLE[]   The lower edge of the band in which it was expected.
--   highs_ns   DOUBLE[]   The upper edge.
--   reds       BOOLEAN[]  Whether it regressed.
with
recent as (from trend where run_id in (select distinct run_id from trend order by all desc limit 120)),
measures as (
    select
        left(any_value(measure), 120) as measure,
        kind,
        per,
        bool_or(regressed and run_id = (select max(run_id) from trend)) as is_red,
        arg_max(value_ns, run_id) as latest_ns,
        list(run_id order by run_id) as run_ids,
        list(status order by run_id) as statuses,
        list(value_ns order by run_id) as values_ns,
        list(low_ns order by run_id) as lows_ns,
        list(high_ns order by run_id) as highs_ns,
        list(regressed order by run_id) as reds,
        max(run_id) as last_run,
        arg_max(value_ns - baseline_ns, run_id) as change_ns,
        full_name
    from recent
    group by kind, full_name, per
)
select * exclude (last_run, change_ns, full_name)
from measures
where if(kind = 'total', measure in ('GPU span', 'GPU idle'), is_red or kind in ('kernel', 'copy', 'graph'))
qualify kind = 'total' or not is_red
    or row_number() over (partition by is_red, kind = 'total' order by change_ns desc) <= 3
order by
    is_red and kind <> 'total' desc, last_run desc, per desc, kind <> 'total',
    if(is_red and kind <> 'total', change_ns, latest_ns) desc, full_name
limit 6
