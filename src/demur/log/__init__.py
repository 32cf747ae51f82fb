"""The decision log: its tables, and writing to them. `demur.review` reads it."""
