"""A model and its successors as one history, and whether it is still in use.

Files are one history if they decide alike, or if `renew` made one from the other. So an alarm does
not end because a file was written again.
"""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, timedelta
from statistics import median
from typing import Any

from sqlalchemy import Connection, Row, false, select

from demur.card.schema import Card
from demur.log.events import RESTARTS, facts_of, read_events
from demur.log.schema import decisions, tallies
from demur.log.store import Store

_DECIDING = {
    *("target", "classes", "data_hash", "training", "validation", "cost", "review_price"),
    *("stake_column", "reviewer_error", "keeps_prices", "class_costs", "accept_only", "guarantee"),
    *("always_review", "adjusted_prior", "cost_matrix", "unfamiliar", "recalibration"),
}
_FEWEST_TO_REPLACE, _MOST_TO_REPLACE = 30, 1000


@dataclass(frozen=True)
class History:
    """The decisions of some files on some days.

    Attributes:
        cards: by each file's hash, with the one that decided last at the end.
        events: those of any of its files, also of files that have not decided yet.
    """

    cards: dict[str, Card]
    tallies: list[Row[Any]]
    events: list[Row[Any]]

    @property
    def model(self) -> str:
        return next(reversed(self.cards))

    @property
    def card(self) -> Card:
        return self.cards[self.model]

    @property
    def serials(self) -> range:
        first = min(tally.first_decision for tally in self.tallies)
        return range(first, max(tally.last_decision for tally in self.tallies) + 1)

    @property
    def days(self) -> range:
        return range(min(t.day for t in self.tallies), max(t.day for t in self.tallies) + 1)

    def total(self, name: str) -> Any:
        return sum(getattr(tally, name) for tally in self.tallies)

    @property
    def counted_from(self) -> int:
        """The first decision that counts against the promise."""
        return 1 + max((e.last_decision for e in self.events if e.kind in RESTARTS), default=0)

    def by_period(self, period: str) -> dict[date, "History"]:
        found = defaultdict(list)
        for tally in self.tallies:
            day = day_of(tally.day)
            days_in = {"day": 0, "week": day.weekday(), "month": day.day - 1}[period]
            found[day - timedelta(days_in)].append(tally)
        return {start: History(self.cards, found[start], []) for start in sorted(found)}

    def is_in_use(self, connection: Connection, everyone: list["History"]) -> bool:
        """Until others for its target have done a usual day's work since its last decision."""
        rivals = [
            m
            for h in everyone
            if h is not self and h.card.target == self.card.target
            for m in h.cards
        ]
        if not rivals:
            return True
        usual = median(tally.decisions for tally in self.tallies)
        n_needed = int(min(max(usual / 2, _FEWEST_TO_REPLACE), _MOST_TO_REPLACE))
        later = select(decisions.c.serial).where(
            decisions.c.serial > self.serials[-1],
            decisions.c.model.in_(rivals),
            decisions.c.is_repeat == false(),
        )
        return (
            connection.scalar(later.order_by(decisions.c.serial).offset(n_needed - 1).limit(1))
            is None
        )


def day_of(days_since_1970: float) -> date:
    return date(1970, 1, 1) + timedelta(int(days_since_1970))


def histories_of(store: Store, connection: Connection) -> list[History]:
    """In order of first use."""
    every = list(connection.execute(select(tallies).order_by(tallies.c.first_decision)))
    by_last_use = sorted(every, key=lambda tally: -tally.last_decision)
    models = [*dict.fromkeys(tally.model for tally in by_last_use)][::-1]
    cards = {model: store.card(connection, model) for model in models}
    events, joined = read_events(connection), dict[str, str]()

    def root(name: str) -> str:
        while name in joined:
            name = joined[name]
        return name

    links = [
        (m, card.model_dump_json(include=_DECIDING)) for m, card in cards.items() if card.data_hash
    ]
    links += [
        (e.model, facts_of(e)["successor"]) for e in events if e.kind in ("renewed", "undone")
    ]
    for one, other in links:
        if root(one) != root(other):
            joined[root(one)] = root(other)
    return [
        History(
            {model: card for model, card in cards.items() if root(model) == name},
            [tally for tally in every if root(tally.model) == name],
            [event for event in events if root(event.model) == name],
        )
        for name in dict.fromkeys(root(tally.model) for tally in every)
    ]
