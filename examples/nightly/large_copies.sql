-- Copies of a mebibyte or more, and their bandwidth.
select name, bytes, count(*) as calls, 1e9 * sum(bytes) / sum(duration_ns) as bytes_per_second
from copies
where bytes >= 1 << 20
group by name, bytes
order by bytes * calls desc
