-- GPUs, as each process sees them.
--
-- Columns:
--   process                          INTEGER  The process; see `processes`.
--   device                           INTEGER  The device's number in that process.
--   name                             VARCHAR  Its model.
--   attributes                       JSON     Whatever else the source tells.
--   uuid                             VARCHAR  The same for one GPU in every process.
--   architecture                     VARCHAR  Such as `gfx942`.
--   compute_major                    INTEGER  Compute capability.
--   compute_minor                    INTEGER  Its second number.
--   multiprocessors                  INTEGER  SMs or compute units.
--   clock_khz                        BIGINT   Core clock.
--   memory_bytes                     BIGINT   Device memory.
--   memory_bandwidth                 BIGINT   Peak bytes a second.
--   l2_bytes                         BIGINT   L2 cache.
--   warp_size                        INTEGER  Threads in a warp.
--   max_threads_per_multiprocessor   INTEGER  Most resident threads.
--   registers_per_multiprocessor     INTEGER  32-bit registers.
--   shared_bytes_per_multiprocessor  INTEGER  Shared memory.
select
    * replace (attributes::JSON as attributes),
    attributes ->> 'uuid' as uuid,
    attributes ->> 'architecture' as architecture,
    try_cast(attributes ->> 'compute_major' as INTEGER) as compute_major,
    try_cast(attributes ->> 'compute_minor' as INTEGER) as compute_minor,
    try_cast(attributes ->> 'multiprocessors' as INTEGER) as multiprocessors,
    try_cast(attributes ->> 'clock_khz' as BIGINT) as clock_khz,
    try_cast(attributes ->> 'memory_bytes' as BIGINT) as memory_bytes,
    try_cast(attributes ->> 'memory_bandwidth' as BIGINT) as memory_bandwidth,
    try_cast(attributes ->> 'l2_bytes' as BIGINT) as l2_bytes,
    try_cast(attributes ->> 'warp_size' as INTEGER) as warp_size,
    try_cast(attributes ->> 'max_threads_per_multiprocessor' as INTEGER) as max_threads_per_multiprocessor,
    try_cast(attributes ->> 'registers_per_multiprocessor' as INTEGER) as registers_per_multiprocessor,
    try_cast(attributes ->> 'shared_bytes_per_multiprocessor' as INTEGER) as shared_bytes_per_multiprocessor
from stored.devices
