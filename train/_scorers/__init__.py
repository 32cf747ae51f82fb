"""The scorers that can be members of the blend. Each has a recipe, which fits it on folds, and a
file of the same name in `demur.train._graph.scorers`, which writes it into the graph."""
