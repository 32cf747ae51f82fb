"""How the training table spelt its cells, which settles what a later table leaves open."""

from typing import Any

from demur.card.schema import Card
from demur.tables.cells import distinct_text
from demur.tables.numbers import learn_number_style
from demur.tables.table import Table, find_columns


def learn_spellings(card: Card, table: Table) -> dict[str, Any]:
    """The card's `number_styles` and `had_empty`, from the training rows."""
    categories = [name for name in card.categories if card.known_categories[name]]
    names = card.numbers + categories
    at = dict(zip(names, find_columns(names, table.names, table.origin), strict=True))
    return {
        "number_styles": {name: learn_number_style(table, at[name]) for name in card.numbers},
        "had_empty": {
            name: "" in distinct_text(table.cells.column(at[name]))[0] for name in categories
        },
    }
