"""Batch scoring: `command` checks a request, `stream` scores tables into one output, `parts`
scores each file into its own, and `cluster` spreads those over Dask."""
