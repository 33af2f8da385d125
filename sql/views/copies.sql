-- The `gpu_ops` that are copies, with the same columns.
select * from gpu_ops where kind = 'copy'
