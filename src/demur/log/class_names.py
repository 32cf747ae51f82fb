"""Today's names for the classes in a log, after later model files have renamed or merged them.

The log keeps best guesses and answers under the names that they had then.
"""

from collections import defaultdict
from collections.abc import Iterable

from sqlalchemy import Connection, func, select

from demur.card.schema import Card
from demur.log.schema import tallies
from demur.log.store import Store


def logged_cards(store: Store, connection: Connection) -> dict[str, Card]:
    """Return the card of each model in the log, in the order in which they first decided."""
    first_use = func.min(tallies.c.first_decision)
    query = select(tallies.c.model).group_by(tallies.c.model).order_by(first_use)
    return {model: store.card(connection, model) for model in connection.scalars(query).all()}


class ClassNames:
    """The renamings of all these cards, which are in the order in which they were first used.

    A merge does not count while a card that is `in_use` still tells its two classes apart.
    """

    def __init__(self, cards: Iterable[Card], in_use: Iterable[Card] = ()) -> None:
        self._renamed = defaultdict[str, dict[str, str]](dict)
        self._retired = defaultdict[str, set[str]](set)
        for card in cards:
            earlier = {
                old: card.current_class(new) for old, new in self._renamed[card.target].items()
            }
            self._renamed[card.target] = {
                old: new
                for old, new in (earlier | card.renamed_classes).items()
                if old not in card.classes
            }
            self._retired[card.target].difference_update(card.classes)
            self._retired[card.target].update(card.retired_classes)
        for card in in_use:
            self._renamed[card.target] = {
                old: new
                for old, new in self._renamed[card.target].items()
                if not (old in card.classes and new in card.classes)
            }

    @classmethod
    def of_log(cls, store: Store, connection: Connection) -> "ClassNames":
        """Return the names in a log, taking the file that decided last as the one in use."""
        cards = logged_cards(store, connection)
        last = select(tallies.c.model).order_by(tallies.c.last_decision.desc()).limit(1)
        return cls(cards.values(), [cards[model] for model in connection.scalars(last)])

    def current(self, target: str, name: str) -> str:
        """Return today's name for a class. A name that was never changed is returned as it is."""
        return self._renamed[target].get(name, name)

    def offered(self, card: Card) -> list[str]:
        """Return the classes from which reviewers choose for this model's decisions."""
        current = dict.fromkeys(self.current(card.target, name) for name in card.classes)
        return [name for name in current if name not in self._retired[card.target]]

    def former(self, card: Card) -> list[str]:
        """Return the old and retired names, which an answer may still use."""
        return [*self._renamed[card.target], *sorted(self._retired[card.target])]
