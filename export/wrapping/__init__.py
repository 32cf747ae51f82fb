"""Puts the rejector on a classifier from elsewhere.

    numbers, categories -> adapter -> body -> temperature -> `scores` -> rejector

`source` opens the user's file, `running` runs it, and `scores` finds its scores. `body` is the part
of its graph that computes them, and `batch` frees that of a fixed number of rows. `columns` says
which column feeds which input, `encoders` and `splits` what the source knows about each, and
`adapter` does the feeding. `scorer` joins the two and checks them on `rows` or `tensors`. `classes`
names the scores, `calibration` fits what `temperature` does to them, and `findings` checks and
measures the whole. `command` is `wrap`, and `trial` runs a source on a table without wrapping it.
"""
