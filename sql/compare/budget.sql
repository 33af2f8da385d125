-- The time that a budget limits: the sum of one run's measures that match `measure_pattern`.
--
-- Kinds of measure overlap, so only the largest kind's sum counts; steps come before the rest.
--
-- Columns:
--   per       VARCHAR  `step` or `run`.
--   value_ns  DOUBLE   The sum.
select per, sum(value_ns) as value_ns
from measures
where regexp_full_match(name, getvariable('measure_pattern'))
    or regexp_full_match(short_name, getvariable('measure_pattern'))
group by per, kind
order by per desc, 2 desc
limit 1
