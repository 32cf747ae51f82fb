"""demur: a classifier for tables that knows when to say "I don't know"."""
