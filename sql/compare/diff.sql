-- What is slower, faster, new and gone: the totals, then the rest by the size of its change.
--
-- It reads `before` and `after`, each the rows of `measure.sql`. The interval adds each run's own
-- standard error to the least noise between runs, and takes Student's t for the steps there are.
-- One in twenty such intervals misses by chance, so a trifle, under 0.1% of the GPU's span, gets a
-- verdict only if it is twice its margin.
--
-- Columns:
--   kind                     VARCHAR  `total`, `kernel`, `copy`, `memset`, `graph`, `idle`, `pause`,
--                                     `range` or `api`.
--   short_name               VARCHAR  What is compared.
--   per                      VARCHAR  `step`, or `run` for what is in no step.
--   verdict                  VARCHAR  `slower`, `faster`, `new`, `gone`, or `same` if it is within
--                                     the noise.
--   cause                    VARCHAR  `more calls`, `fewer calls`, `slower calls` or
--                                     `faster calls`: whichever explains more of the change.
--   before_ns                DOUBLE   Its time before.
--   after_ns                 DOUBLE   Its time after.
--   change_ns                DOUBLE   `after_ns - before_ns`.
--   change_percent           DOUBLE   The same, of `before_ns`.
--   low_ns                   DOUBLE   The lower end of the change's 95% confidence interval.
--   high_ns                  DOUBLE   Its upper end.
--   before_calls             DOUBLE   How often it happened before.
--   after_calls              DOUBLE   How often after.
--   from_calls_ns            DOUBLE   The part of the change that the number of calls explains.
--   from_duration_ns         DOUBLE   The rest, which the length of each call explains.
--   before_bytes_per_second  DOUBLE   Its bandwidth before, where its bytes are known.
--   after_bytes_per_second   DOUBLE   Its bandwidth after.
--   name                     VARCHAR  Its full name.
with
paired as (
    select
        kind,
        name,
        per,
        coalesce(a.short_name, b.short_name) as short_name,
        coalesce(b.value_ns, 0) as before_ns,
        coalesce(a.value_ns, 0) as after_ns,
        after_ns - before_ns as change_ns,
        coalesce(b.calls / b.steps, 0) as before_calls,
        coalesce(a.calls / a.steps, 0) as after_calls,
        1e9 * b.bytes / nullif(b.total_ns, 0) as before_bytes_per_second,
        1e9 * a.bytes / nullif(a.total_ns, 0) as after_bytes_per_second,
        coalesce(b.error_ns ** 2, 0) as before_variance,
        coalesce(a.error_ns ** 2, 0) as after_variance,
        before_variance + after_variance
            + coalesce(b.floor_ns ** 2, 0) + coalesce(a.floor_ns ** 2, 0) as variance,
        -- Welch and Satterthwaite's degrees of freedom.
        variance ** 2 / nullif(
            before_variance ** 2 / greatest(1, if(per = 'step', b.steps, b.calls) - 1)
            + after_variance ** 2 / greatest(1, if(per = 'step', a.steps, a.calls) - 1),
            0
        ) as freedom,
        max(if(kind = 'total', before_ns, 0)) over () as span_ns
    from before as b
    full join after as a using (kind, name, per)
),
bounded as (
    select
        *,
        sqrt(variance) * case
            when freedom < 5 then [12.706, 4.303, 3.182, 2.776][greatest(1, floor(freedom))::INT]
            else 1.96 + coalesce(2.372 / freedom + 3.4 / freedom ** 2, 0)
        end as margin_ns,
        case
            when kind in ('total', 'idle', 'pause') then null
            when before_calls = 0 then change_ns
            else (after_calls - before_calls) * before_ns / before_calls
        end as from_calls_ns,
        if(abs(change_ns) < 0.001 * span_ns, 2, 1) * margin_ns as needed_ns,
        case
            when before_calls = 0 then 'new'
            when after_calls = 0 then 'gone'
            when change_ns > needed_ns then 'slower'
            when change_ns < -needed_ns then 'faster'
            else 'same'
        end as verdict
    from paired
)
select
    kind,
    short_name,
    per,
    verdict,
    case
        when verdict not in ('slower', 'faster') or from_calls_ns is null then null
        when from_calls_ns / change_ns > 0.5 then if(change_ns > 0, 'more calls', 'fewer calls')
        else verdict || ' calls'
    end as cause,
    before_ns,
    after_ns,
    change_ns,
    percent(change_ns, before_ns) as change_percent,
    change_ns - margin_ns as low_ns,
    change_ns + margin_ns as high_ns,
    if(from_calls_ns is null, null, before_calls) as before_calls,
    if(from_calls_ns is null, null, after_calls) as after_calls,
    from_calls_ns,
    change_ns - from_calls_ns as from_duration_ns,
    before_bytes_per_second,
    after_bytes_per_second,
    name
from bounded
order by
    per desc,
    list_position(['GPU span', 'GPU busy', 'GPU idle', 'compute'], if(kind = 'total', name, null)),
    abs(change_ns) desc,
    kind,
    name
