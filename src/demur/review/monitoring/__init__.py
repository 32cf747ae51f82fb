"""Whether each model keeps its promise, and what has changed."""
