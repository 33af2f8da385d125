-- Streams (queues) of GPU work.
--
-- Columns:
--   process  INTEGER  The process; see `processes`.
--   device   INTEGER  Its device.
--   stream   BIGINT   The stream's id.
--   name     VARCHAR  Its name, if it has one.
select * from stored.streams
