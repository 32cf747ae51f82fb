"""How each kind of column is recognised, and the encoders that derive features from it."""

from demur.train._kinds import category, code, date, number, quantity, text

RECOGNISERS = [kind.recognise for kind in (date, quantity, number, code, text, category)]
"""Each gives a column's role or passes. The first to answer wins."""

FITTERS = [kind.fit for kind in (date, quantity, code, text, category)]
