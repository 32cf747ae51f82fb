from demur.tables import numbers
from demur.tables.dialect import Dialect

as_numbers = numbers.as_numbers


def why_unreadable(cell: object, dialect: Dialect | None = None) -> str:
    words = numbers.why_unreadable(cell, dialect)
    return "".join(word if isinstance(word, str) else "--decimal" for word in words)
