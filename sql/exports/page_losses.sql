-- What the page must say first: the records and times that the trace lost, whatever the filters.
--
-- Columns:
--   code     VARCHAR  What happened.
--   count    BIGINT   How many times.
--   message  VARCHAR  The same in words.
select code, sum(count)::BIGINT as count, min(message) as message
from unfiltered.diagnostics
where severity = 'error' or code in ('unfinished_ops', 'invalid_ops')
group by code
order by code
