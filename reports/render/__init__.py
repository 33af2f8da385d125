"""Turn results into text and files. Nothing here computes a number."""
