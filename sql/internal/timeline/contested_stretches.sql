-- The `busy_stretches` of the operations that may overlap another, which only a sweep can tell.
with contested as (from stream_turns where may_overlap(gap_ns, end_ns))
from stretches_of('contested')
