"""The kinds of column, as far as every stage must agree on them: how a cell is read, and when it
is unfamiliar. `demur.train._kinds` recognises and fits them, and `demur.export.graph.kinds` reads
them in the graph.
"""

from demur.card.columns import Familiar, Kind
from demur.card.schema import Card, kind_of
from demur.columns.kinds.base import CardColumn
from demur.columns.kinds.category import Category
from demur.columns.kinds.date import Date
from demur.columns.kinds.number import Number
from demur.columns.kinds.quantity import Quantity
from demur.columns.kinds.text import Text

_RAW_TEXT: dict[str, type[CardColumn]] = {"text": Text, "date": Date, "quantity": Quantity}


def is_raw_text(card: Card, name: str) -> bool:
    """Whether the graph parses this column's text itself. Such a column may be absent."""
    return kind_of(card, name) in _RAW_TEXT


def column_of(card: Card, name: str) -> CardColumn:
    kind = card.kinds.get(name) or Kind(name=kind_of(card, name))
    plain = Category if name in card.known_categories else Number
    known, familiar = card.known_categories.get(name, []), card.familiar.get(name, Familiar())
    return _RAW_TEXT.get(kind.name, plain)(name, kind, known, familiar)


def columns_of(card: Card) -> list[CardColumn]:
    """Those in `numbers`, and then those in `categories`."""
    return [column_of(card, name) for name in card.numbers + card.categories]
