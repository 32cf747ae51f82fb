"""Which rows are rejected, what that costs, and what is promised about the others."""
