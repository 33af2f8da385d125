"""Record or import any GPU trace, keep it as Parquet, and ask it anything in SQL."""

__version__ = "0.1.0"
