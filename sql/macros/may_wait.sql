-- `may_wait(name)`: whether a call can hold its thread until work on the GPU has ended.
create macro may_wait(name) as regexp_matches(
    name,
    'Synchronize|Memcpy|^(cuda|hip|cuMem)(Host)?Free(Host)?$'
    || '|^cl(Finish|WaitForEvents)$|^hsa_signal_wait'
)
