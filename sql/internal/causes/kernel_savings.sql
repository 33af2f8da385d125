-- The kernels that a known remedy would shorten or remove, told from their names and order.
--
-- A kernel has one cause: the first that fits, in the order below. `docs/reference/predictions.md`
-- gives the reasons for the shares.
--
-- By process.
-- Columns:
--   id           BIGINT   The kernel; see `gpu_ops`.
--   process      INTEGER  The process.
--   device       INTEGER  The device.
--   code         VARCHAR  The finding.
--   role         VARCHAR  See `kernel_roles`.
--   duration_ns  BIGINT   The kernel's length.
--   saved_ns     BIGINT   The part of its time alone on the device that the remedy would save.
with
main_threads as materialized (
    select distinct process, lead_thread from host_threads where lead_thread is not null
),
ops as materialized (
    select *, if(thread is null, null, (process, thread) in (from main_threads)) as is_main from kernel_runs
),
runs as (
    select
        process, device, stream, run,
        bool_or(role = 'product') as has_product,
        bool_or(role = 'softmax') as has_softmax,
        bool_or(role = 'softmax gradient') as has_gradient,
        bool_or(contains(name, 'ArgMax')) as has_choice,
        coalesce(sum(duration_ns) filter (role = 'product'), 0) as product_ns,
        sum(duration_ns) - product_ns as rest_ns,
        count(*) filter (role = 'map') as maps,
        count(*) filter (role = 'map' and duration_ns > tiny_kernel_ns()) as large_maps,
        count(*) filter (contains(name, 'addcdiv') or contains(name, 'lerp')) as adam_terms,
        count(distinct name) filter (role = 'map') as map_names,
        -- The optimizer runs on the main thread, right after autograd's thread is done.
        count(*) filter (role = 'map' and is_main) as main_maps,
        bool_or(is_opener and not is_main) as follows_backward
    from ops
    group by all
),
-- Attention is a softmax between two products. Its gradient has two products on each side.
-- A router's or a classifier's softmax is not: it is small beside them, or leads to a choice or a loss.
neighboured as (
    select
        *,
        has_product and coalesce(lead(has_product) over in_order, false)
            and 10 * rest_ns >= product_ns + lead(product_ns) over in_order
            and not has_choice and not (has_softmax and has_gradient) as is_between,
        is_between and has_softmax as is_forward,
        is_between and has_gradient as is_backward
    from runs
    window in_order as (partition by process, device, stream order by run)
),
judged as (
    select
        *,
        is_forward or is_backward or has_product and coalesce(
            lead(is_backward) over in_order or lag(is_backward) over in_order, false
        ) as is_attention,
        has_product and coalesce(
            lag(is_forward) over in_order or lag(is_backward, 2) over in_order, false
        ) as ends_attention,
        maps >= 6 * map_names and (adam_terms >= 6 or follows_backward and main_maps >= 12) as is_optimizer
    from neighboured
    window in_order as (partition by process, device, stream order by run)
),
layouts as (
    select process, device
    from ops
    group by all
    having 20 * sum(duration_ns) filter (role = 'transpose')
        > coalesce(sum(duration_ns) filter (role = 'planar'), 0)
),
causes as (
    select
        id, process, device, role, duration_ns,
        case
            when is_double and framework = 'pytorch' then {code: 'double_precision', share: 0.5}
            when is_attention or ends_attention and is_opener then {code: 'unfused_attention', share: 0.85}
            when role in ('transpose', 'planar') and layouts.process is not null
                then {code: 'layout_conversion', share: if(role = 'transpose', 1, 0.55)}
            when misalignment is not null
                then {code: 'misaligned_matmul', share: if(misalignment = 1, 0.8, 0.55)}
            when role = 'map' and is_optimizer then {code: 'unfused_optimizer', share: 0.6}
            -- The fused kernel still reads its inputs and writes its result.
            when role = 'map' and large_maps >= 3 and duration_ns > tiny_kernel_ns()
                then {code: 'unfused_elementwise', share: 1 - 1.5 / large_maps}
        end as cause
    from ops
    join judged using (process, device, stream, run)
    join program_traits using (process)
    left join layouts using (process, device)
)
select
    id, process, device, cause.code, role, duration_ns,
    (cause.share * coalesce(alone_ns, duration_ns))::BIGINT as saved_ns
from causes
left join (select id, alone_ns from contested_times) using (id)
where cause is not null
