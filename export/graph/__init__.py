"""The stages of a model file's graph, which training, wrapping and rebuilding all write."""
