-- `stall_ns()`: a host that launches nothing for this long is doing work of its own.
--
-- Waking from a wait and dispatching an operator each take well under it.
create macro stall_ns() as 1000000
