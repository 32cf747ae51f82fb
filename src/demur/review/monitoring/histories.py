"""A model and the files that `renew` made from it, as one history that can be cut into periods."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from demur.card.schema import Card
from demur.review.account.files import Files, Tally
from demur.review.account.judging import date_of


@dataclass(frozen=True)
class History:
    """The decisions of some files on some days. `cards` has the earliest file first."""

    cards: dict[str, Card]
    tallies: list[Tally]

    @property
    def model(self) -> str:
        """The file that decided last."""
        return max(self.tallies, key=lambda tally: tally.last_decision).model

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

    def of_last_file(self) -> "History":
        model = self.model
        return History(self.cards, [tally for tally in self.tallies if tally.model == model])

    def by_period(self, period: str) -> dict[date, "History"]:
        """Return its part of each day, week or month, by the first day."""
        found = defaultdict(list)
        for tally in self.tallies:
            day = date_of(tally.day)
            days_in = {"day": 0, "week": day.weekday(), "month": day.day - 1}[period]
            found[day - timedelta(days_in)].append(tally)
        return {start: History(self.cards, found[start]) for start in sorted(found)}


def histories_of(files: Files) -> list[History]:
    """Return those that have decided anything, in order of first use."""
    return [
        History({file: files.cards[file] for file in group}, tallies)
        for group in files.histories()
        if (tallies := files.tallies(group))
    ]
