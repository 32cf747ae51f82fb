"""Puts the rejector on a classifier from elsewhere.

    numbers, categories -> adapter -> body -> temperature -> `scores` -> rejector

`source` opens and runs the user's file, `scores` finds its scores, and `body` is the part of its
graph that computes them. `columns` says which column feeds which input, `encoders` what the source
knows about each, and `adapter` does the feeding. `rows` holds what it is all calibrated and checked
on, and `scorer` makes that check. `classes` names the scores. `command` is `wrap` itself.
"""
