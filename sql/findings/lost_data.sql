-- The trace lost records or times, so every other figure may be wrong.
--
-- What that costs is unknown. A finding with no cost is always shown, and first.
with losses as (
    select code, message, sum(count)::BIGINT as count
    from diagnostics
    where severity = 'error' or code in ('unfinished_ops', 'invalid_ops', 'event_cap', 'unclosed_array')
    group by all
)
select
    null::BIGINT as cost_ns,
    string_agg(format('{} [{}: {:,}]', message, code, count), ' ' order by code, message) as evidence,
    'Missing work looks like idle time. Record again, for a shorter time or with larger buffers, '
    || 'and synchronise before the profiler stops.' as remedy,
    'from diagnostics where severity != ''info''' as query
from losses
having count(*) > 0
