"""The kinds of column: how each reads its cells, describes itself, and finds a cell unfamiliar.

`demur.train._kinds` recognises and fits them, and `demur.export.graph.kinds` parses in the graph.
"""

from demur.card.columns import Familiar, Kind
from demur.card.schema import Card
from demur.columns.kinds.base import CardColumn
from demur.columns.kinds.category import Category
from demur.columns.kinds.date import Date
from demur.columns.kinds.number import Number
from demur.columns.kinds.quantity import Quantity
from demur.columns.kinds.text import Text

_RAW_TEXT: dict[str, type[CardColumn]] = {"text": Text, "date": Date, "quantity": Quantity}


def is_raw_text(card: Card, name: str) -> bool:
    return column_of(card, name).is_raw_text


def column_of(card: Card, name: str) -> CardColumn:
    is_number, familiar = name not in card.known_categories, card.familiar.get(name, Familiar())
    kind = card.kinds.get(name) or Kind(name="number" if is_number else "category")
    if is_number:
        return Number(name, kind, [], familiar, card.number_styles.get(name), card.missing_markers)
    if kind.name in _RAW_TEXT:
        return _RAW_TEXT[kind.name](name, kind, [], familiar)
    known, is_scored = card.known_categories[name], name not in card.rule_columns
    return Category(name, kind, known, familiar, card.had_empty.get(name), is_scored)


def columns_of(card: Card) -> list[CardColumn]:
    """Those in `numbers`, and then those in `categories`."""
    return [column_of(card, name) for name in card.numbers + card.categories]
