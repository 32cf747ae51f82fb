"""Puts the rejector on a classifier from elsewhere.

    numbers, categories -> adapter -> body -> temperature -> `scores` -> rejector

`source` opens and runs the user's file, and `scores` finds its scores. `columns` says which column
feeds which input, `encoders` what the source knows about each, and `adapter` does the feeding.
`body` is the part of the graph that computes the scores, joined to the adapter and checked on
`rows`. `classes` names the scores, `calibration` tempers them, and `findings` checks and measures
the whole. `command` is `wrap`.
"""
