-- The `gpu_ops` that are memsets, with the same columns.
select * from gpu_ops where kind = 'memset'
