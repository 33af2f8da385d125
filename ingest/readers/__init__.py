"""One reader for each format, each yielding batches of raw records."""
