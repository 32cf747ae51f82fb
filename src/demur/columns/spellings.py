"""How the training table spelt its cells, which settles what a later table leaves open."""

from typing import Any

from demur.card.columns import Familiar, NumberStyle
from demur.card.schema import Card
from demur.common.errors import listed, quoted
from demur.tables.cells import Vocabulary, distinct_text
from demur.tables.number_columns import learn_number_style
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


def number_style(card: Card, name: str) -> NumberStyle | None:
    return card.number_styles.get(name) or style_within(card.familiar.get(name, Familiar()))


def style_within(familiar: Familiar) -> NumberStyle | None:
    """What a familiar range tells of a column: training saw its middle third."""
    if familiar.low is None or familiar.high is None:
        return None
    third = familiar.high / 3 - familiar.low / 3
    low, high = familiar.low + third, familiar.high - third
    return NumberStyle(
        smallest=max(low, -high, 0), largest=max(high, -low), whole=(low, high) == (0, 1)
    )


def vocabulary_of(card: Card, name: str) -> Vocabulary:
    was_never_missing = not card.familiar.get(name, Familiar()).missing
    had_empty = card.had_empty.get(name, False if was_never_missing else None)
    return Vocabulary(card.known_categories[name], had_empty=had_empty)


def lost_to_pandas(name: str, vocabulary: Vocabulary) -> str:
    """The warning for a frame with NaN in a column that knows a word such as NULL."""
    taken_for = quoted(vocabulary.lost_word) if vocabulary.lost_word else "missing"
    return (
        f"pandas reads the category {listed(vocabulary.null_words)} as NaN, and NaN in "
        f"{quoted(name)} was taken for {taken_for}. To keep the two apart, give the file's path, "
        "or read it with keep_default_na=False."
    )
