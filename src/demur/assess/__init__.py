"""Measuring a model on a table (`evaluation`), and picking its cost from one (`tuning`)."""
