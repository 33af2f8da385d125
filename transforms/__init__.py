"""Pure Polars functions: frames in, frames out, no I/O."""
