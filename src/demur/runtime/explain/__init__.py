"""Reasons: the columns that most moved a row between its best guess and the runner-up.

The graph is a black box, asked only for probabilities. `typical` is what a row is compared with,
`dependence` measures each column's average effect once for a model, `effects` tries the likeliest
columns in the row itself, `words` looks inside a text, and `reasons` puts the answer together.
"""
