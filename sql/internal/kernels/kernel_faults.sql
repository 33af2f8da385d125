-- An estimate of the time that each compute kernel loses to its grid, its units and its spills.
--
-- Each fault takes its part of what the one before left of the kernel's `alone_ns`:
-- the share of multiprocessors that get no block, if that is half or more; half, for a matrix
-- product that could run on tensor cores, or more if their peak is over four times as high; and the share of
-- a thread's state that is in local memory. No kernel is expected to get below `tiny_kernel_ns()`.
--
-- By process.
-- Columns:
--   id               BIGINT   The kernel; see `gpu_ops`. One with none of the faults has no row,
--                             nor has one of the `kernel_savings`.
--   process          INTEGER  The process.
--   device           INTEGER  The device.
--   short_name       VARCHAR  The kernel's short name.
--   blocks           DOUBLE   Blocks in its grid.
--   multiprocessors  INTEGER  Those of its device.
--   local_bytes      INTEGER  Local memory for each thread.
--   grid_ns          BIGINT   Time lost to a grid that is too small.
--   tensor_ns        BIGINT   Time lost by not using tensor cores.
--   spill_ns         BIGINT   Time lost to local memory.
with suspects as (
    select
        id,
        process,
        device,
        short_name,
        duration_ns,
        grid_x::DOUBLE * coalesce(grid_y, 1) * coalesce(grid_z, 1) as blocks,
        multiprocessors,
        local_bytes,
        -- The user cannot change a framework's own kernel, but can batch a library's products.
        regexp_matches(ops.name, 'at::(native|cuda)|cudnn|vllm::|flashinfer::|^triton_|fusion|\bcub::|splitKreduce|flash') as is_given,
        if(blocks > 0 and 2 * blocks <= multiprocessors and not is_given, 1 - blocks / multiprocessors, 0) as grid_share,
        if(
            misses_tensor_cores(ops.name, compute_major, compute_minor, architecture),
            greatest(0.5, 1 - 2 * peak_by_unit[2] / peak_by_unit[7]),
            0
        ) as tensor_share,
        if(local_bytes > 0 and not is_given, local_bytes / (local_bytes + 4.0 * coalesce(registers, 255)), 0)
            as spill_share
    from classed_ops as ops
    left join devices using (process, device)
    left join (select process, device, peak_by_unit from device_peaks) using (process, device)
    where kind = 'kernel' and class = 'compute' and duration_ns > tiny_kernel_ns()
),
timed as (
    select
        *,
        coalesce(contested_ns, duration_ns) as alone_ns,
        least(alone_ns, duration_ns - tiny_kernel_ns()) as open_ns
    from suspects
    left join (select id, alone_ns as contested_ns from contested_times) using (id)
    anti join kernel_savings using (id)
    where grid_share + tensor_share + spill_share > 0 and contested_ns is distinct from 0
)
select
    id,
    process,
    device,
    short_name,
    blocks,
    multiprocessors,
    local_bytes,
    least(open_ns, alone_ns * grid_share)::BIGINT as grid_ns,
    least(open_ns - grid_ns, (alone_ns - grid_ns) * tensor_share)::BIGINT as tensor_ns,
    least(open_ns - grid_ns - tensor_ns, (alone_ns - grid_ns - tensor_ns) * spill_share)::BIGINT
        as spill_ns
from timed
