-- Named instants on the host. They have the columns of `ranges`, and no length.
--
-- Columns:
--   id             BIGINT    Unique in the run; counts up with time within a process.
--   process        INTEGER   The process; see `processes`.
--   thread         BIGINT    Its thread.
--   kind           VARCHAR   `nvtx`, `annotation`, `op` (a framework's operator) or `python`.
--   name           VARCHAR   Its message.
--   domain         VARCHAR   Its NVTX domain; NULL for the default one.
--   category       BIGINT    Its NVTX category.
--   category_name  VARCHAR   That category's name.
--   color          UINTEGER  ARGB; `printf('%08x', color)` shows it.
--   payload        VARCHAR   Its payload as exact text: every digit of a number, or JSON.
--   payload_type   VARCHAR   `int32`, `int64`, `uint32`, `uint64`, `float`, `double` or `json`.
--   payload_value  DOUBLE    A numeric payload as a number; exact up to 2^53.
--   start_ns       BIGINT    When.
--   parent_id      BIGINT    The innermost range open on its thread.
--   depth          INTEGER   How many ranges are around it.
--   attributes     JSON      Whatever else the source tells.
--   end_thread     BIGINT    The same as `thread`.
--   end_ns         BIGINT    The same as `start_ns`.
--   duration_ns    BIGINT    0.
select
    * replace (attributes::JSON as attributes),
    thread as end_thread,
    start_ns as end_ns,
    0::BIGINT as duration_ns
from stored.marks
