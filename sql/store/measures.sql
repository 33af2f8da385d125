-- The summary of each run of a store, which stays when the run is pruned.
--
-- With four steps or more, the first is left out as warm-up. Times are sums over the run's GPUs.
--
-- Columns:
--   run_id      BIGINT     The run; see `runs`.
--   run_name    VARCHAR    Its name.
--   added_at    TIMESTAMP  When it was added, in UTC.
--   kind        VARCHAR    `total`, `kernel`, `copy`, `memset`, `graph`, `idle`, `pause`, `range`
--                          or `api`.
--   name        VARCHAR    What was measured. For `idle` and `pause`, with the host's range.
--   short_name  VARCHAR    The same for people.
--   per         VARCHAR    `step`, or `run` for what is in no step.
--   paced_by    VARCHAR    What sets its speed, and so its noise: `device`, `bus` or `host`.
--   steps       BIGINT     The steps that were measured; 1 if `per` is `run`.
--   calls       BIGINT     How often it happened in all of them.
--   total_ns    BIGINT     The sum of its times.
--   bytes       BIGINT     What it moved: copied and set bytes, and kernels' DRAM counters.
--   value_ns    DOUBLE     `total_ns / steps`, which is what runs are compared by.
--   error_ns    DOUBLE     The standard error of `value_ns`, from the spread within the run.
--   floor_ns    DOUBLE     The least standard deviation between runs that is assumed for it.
select run_id, listed.name as run_name, listed.added_at, summaries.* exclude (run_id)
from unfiltered.measures as summaries
join unfiltered.runs as listed using (run_id)
