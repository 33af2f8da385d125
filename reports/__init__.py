"""Run SQL on a dataset and, separately, render the results."""
