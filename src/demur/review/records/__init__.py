"""What the log holds of its cases: one case's story, a training table, and erasure."""
