"""Nsight Systems: SQLite and Parquet exports, and reports by way of `nsys export`."""
