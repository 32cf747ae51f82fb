"""Parses raw text in the graph, for the encoders of `demur.train._kinds` and for the guard."""

from demur.train._kinds import text_graph

WRITERS = {"text": text_graph.write, "": lambda raw, encoder: encoder.write(raw)}
