-- On which lines the threads of each kernel wait, and for what.
--
-- A stall lands on the instruction that cannot go on: on the first use of a value, not on its load,
-- and just after a barrier. Shares come from the whole run, whatever the filters. Warps wait side by
-- side, so an estimated time ranks lines, and is not what a change would win.
--
-- Empty: The trace has no PC samples. Record with `gputrace record --pc-sampling`.
-- Columns:
--   short_name     VARCHAR  The kernel.
--   file           VARCHAR  The source file; NULL without line information.
--   line           INTEGER  The line.
--   reason         VARCHAR  NVIDIA's name for the stall.
--   samples        BIGINT   How often a warp was found there for that reason.
--   share_percent  DOUBLE   Their part of the kernel's samples.
--   estimated_ns   BIGINT   That part of the sum of the kernel's durations.
--   meaning        VARCHAR  The reason in plain words.
--   text           VARCHAR  The line as it now reads, if its file is on this machine.
--   note           VARCHAR  For a kernel with no lines: how to get them, or that it is a library's.
--   name           VARCHAR  The kernel's full name.
select
    short_name,
    file,
    line,
    reason,
    samples,
    share_percent,
    estimated_ns,
    meaning,
    (getvariable('sampled_lines')::MAP(VARCHAR, VARCHAR))[file || ':' || line] as text,
    case when count(line) over (partition by name) = 0
        then if(is_library_kernel(name), 'a library''s kernel', 'build with -lineinfo')
    end as note,
    name
from stall_lines
left join stall_reasons using (reason)
order by estimated_ns desc nulls last, samples desc, name, file, line, reason
