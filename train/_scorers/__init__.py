"""The scorers that can be members of the blend. Each has a recipe, which fits it on folds."""
