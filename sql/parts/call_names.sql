-- Each function that was called, once, so that a pattern is tried on a name and not on every call.
--
-- Columns:
--   name  VARCHAR  The function.
select any_value(calls.name) as name  -- an aggregate, or a filter would be moved back to the calls
from unfiltered.api_calls as calls
group by calls.name
