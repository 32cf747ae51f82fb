"""Parses raw text in the graph, for the encoders of `demur.train._kinds` and for the guard."""
