"""Batch scoring: `command` checks a request, `stream` scores tables into one output part by part
(`part`), and `folder` scores each file into its own. `workers` are threads or a Dask `cluster`."""
