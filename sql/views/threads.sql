-- Host threads.
--
-- Columns:
--   process  INTEGER  The process; see `processes`.
--   thread   BIGINT   The thread's id.
--   name     VARCHAR  Its name, if it has one.
select * from stored.threads
