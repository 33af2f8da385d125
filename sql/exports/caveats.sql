-- What any output must tell its reader, whatever the filters: what was lost, or distorts times.
--
-- Columns:
--   code       VARCHAR    What happened.
--   count      BIGINT     How many times.
--   message    VARCHAR    The same in words.
--   is_loss    BOOLEAN    Records or times are missing.
--   processes  INTEGER[]  Where; it holds NULL for the whole run.
--   is_error   BOOLEAN    The run is incomplete.
select
    code,
    sum(count)::BIGINT as count,
    min(message) as message,
    code <> 'kernel_replay' as is_loss,
    list(distinct process) as processes,
    bool_or(severity = 'error') as is_error
from unfiltered.diagnostics
where severity = 'error' or code in ('hang', 'unfinished_ops', 'invalid_ops', 'kernel_replay')
group by code
order by code
