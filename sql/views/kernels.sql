-- The `gpu_ops` that are kernels, with the same columns.
select * from gpu_ops where kind = 'kernel'
