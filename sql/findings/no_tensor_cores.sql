-- Matrix products ran on ordinary cores, on a device that has tensor cores.
with by_name as (
    select
        process,
        device,
        short_name,
        count(*) as calls,
        sum(tensor_ns) as spent_ns
    from kernel_faults
    where tensor_ns > 0
    group by all
)
select
    process,
    device,
    sum(spent_ns) as cost_ns,
    true as is_estimate,
    format(
        'By their names, {} multiplied matrices without tensor cores: {}.',
        counted(sum(calls), 'kernel'),
        costliest(short_name, spent_ns)
    ) as evidence,
    'If the precision allows, use bf16 or fp16 (autocast), or allow TF32 '
    || '(torch.set_float32_matmul_precision("high")). Keep the dimensions multiples of 8.' as remedy,
    'select short_name, count(*) as calls, sum(tensor_ns) as cost_ns '
    || 'from kernel_faults where tensor_ns > 0 group by all order by cost_ns desc' as query
from by_name
group by process, device
