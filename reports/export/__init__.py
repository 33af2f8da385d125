"""A run as one file for another tool: a page, a Perfetto trace or a DuckDB database."""
