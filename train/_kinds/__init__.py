"""How each kind of column is recognised and fitted.

A kind's file has `recognise`, which gives a column's role or passes, and `fit`, which gives the
encoders that derive features from the columns of that kind. The first kind to answer wins.
"""

from demur.train._kinds import category, code, date, number, quantity, text

KINDS = [date, quantity, number, code, text, category]
