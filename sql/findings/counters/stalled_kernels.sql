-- PC samples show what limits the costliest kernels.
--
-- It names up to five kernels. Each has 5 % of all kernel time and 100 samples, and a third of those
-- have one kind of stall. Other warps may run meanwhile, so what a remedy would win is unknown.
-- A library's kernel with no lines is left out: its user cannot change it, and a matrix product's
-- warps wait for each other by design.
--
-- Only if: from unfiltered.pc_samples
with
by_line as (
    select
        name, short_name, file, line, limited_by,
        sum(samples) as samples, sum(estimated_ns) as ns, max(local_bytes) as local_bytes
    from stall_lines
    left join stall_reasons using (reason)
    where not is_library_kernel(name) or name in (select name from stall_lines where line is not null)
    group by all
),
by_limit as (
    select
        name,
        short_name,
        -- A sample does not tell local memory from global.
        if(limited_by = 'memory latency' and max(local_bytes) > 0, 'global or local memory', limited_by)
            as cause,
        sum(samples) as stalled,
        sum(sum(samples)) over (partition by name) as all_samples,
        sum(sum(ns)) over (partition by name) as kernel_ns,
        first({file: file, line: line, samples: samples} order by samples desc, file, line) as worst
    from by_line
    group by name, short_name, limited_by
),
limited as (
    from by_limit
    where cause is not null and all_samples >= 100 and 3 * stalled >= all_samples
        and 20 * kernel_ns >= (select sum(duration_ns) from kernels)
    qualify row_number() over (partition by name order by stalled desc, cause) = 1
    order by kernel_ns desc, name
    limit 5
),
remedies(cause, remedy) as (
    values
        ('memory latency', 'have neighbouring threads read neighbouring addresses, and load early. '
            || 'The line is a value''s first use, so look for its load above. A kernel at the '
            || 'memory''s bandwidth (`--counters memory`) can only move less.'),
        ('global or local memory', 'the kernel uses local memory, and `--counters memory` tells how '
            || 'much it moves. Allow more registers, or index no array at run time.'),
        ('shared memory or special math', 'pad shared arrays so that a warp''s threads use different '
            || 'banks, and make fewer, wider accesses. Division and exp wait the same way.'),
        ('barriers', 'give the warps of a block equal work before the barrier, which is on the line '
            || 'or just above it. `--counters divergence` tells whether warps split.'),
        ('a busy pipe', 'the arithmetic is at its limit, so do less of it, or use a narrower type.'),
        ('dependent instructions', 'give each thread independent work, or run more warps.'),
        ('branches or code size', 'branch less, and unroll or inline less.')
)
select
    null::BIGINT as cost_ns,
    string_agg(
        format(
            '{} ({}) is limited by {}: {:.0f} % of its samples{}.',
            left(short_name, 80), duration_text(kernel_ns), cause, percent(stalled, all_samples),
            coalesce(
                ', most at ' || parse_filename(worst.file) || ':' || worst.line,
                ', on no known line'
            )
        ),
        ' ' order by kernel_ns desc, name
    ) as evidence,
    (
        select string_agg('For ' || cause || ': ' || remedy, ' ' order by ns desc, cause)
        from (select cause, max(kernel_ns) as ns from limited group by all)
        join remedies using (cause)
    ) || if(bool_or(worst.line is null), ' For lines, build with -lineinfo.', '') as remedy,
    first(worst.file || ':' || worst.line || ' ' || short_name order by kernel_ns desc, name)
        filter (worst.line is not null) as location,
    'from stall_lines order by estimated_ns desc' as query
from limited
having count(*) > 0
