"""Agents that dump raw CUPTI and NVTX records. Never imports Polars or DuckDB."""
