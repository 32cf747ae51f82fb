"""The model files in a log: which follow from which, and which are deciding now."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from statistics import median
from typing import Any

from sqlalchemy import Row

from demur.card.schema import Card
from demur.log.events import Event
from demur.policy.changes import fingerprint

Tally = Row[Any]
"""One file's counts for one day."""

NO_LIMIT = 2**62

_RECENT_DAYS = 14
_DATING_DECISIONS = 5
_FEWEST_TO_REPLACE, _MOST_TO_REPLACE = 30, 1000
_REPLICA_PAUSE, _REPLICA_DAYS = 20, 3


class Files:
    """Files are known by their hashes. Twins are files that decide alike, and share all evidence.

    Attributes:
        cards: of every file that has decided or has been put in place, the earliest first.
        events: the log's, and a "renewed" for each prepared file that has since taken over.
    """

    def __init__(
        self, cards: Mapping[str, Card], tallies: Iterable[Tally], events: Sequence[Event]
    ) -> None:
        self._tallies = defaultdict[str, list[Tally]](list)
        for tally in sorted(tallies, key=lambda each: each.last_decision):
            self._tallies[tally.model].append(tally)
        self.events = self._with_renewals_by_hand(events)
        self._swaps = [event for event in self.events if event.kind in ("renewed", "undone")]
        self.cards = dict(sorted(cards.items(), key=lambda pair: self._first_use(pair[0])))
        alike = defaultdict[str, list[str]](list)
        self._twins = {}
        for file, card in self.cards.items():
            self._twins[file] = alike[fingerprint(card) or file]
            self._twins[file].append(file)

    def _with_renewals_by_hand(self, events: Sequence[Event]) -> list[Event]:
        """A prepared file counts as approved once it has taken over the work."""
        renewed = {event.successor for event in events if event.kind == "renewed"}
        completed = list(events)
        for event in (each for each in events if each.kind == "prepared"):
            tallies = self.tallies([event.successor or ""])
            last_of_parent = max((t.last_decision for t in self.tallies([event.model])), default=0)
            n_since = _n_decided_after(tallies, last_of_parent)
            if event.successor not in renewed and n_since >= self._n_to_take_over(event.model):
                renewed.add(event.successor)
                before = min(tally.first_decision for tally in tallies) - 1
                completed.append(replace(event, kind="renewed", last_decision=before))
        return sorted(completed, key=lambda event: event.last_decision)

    def _n_to_take_over(self, file: str) -> float:
        """Return half a usual day's work of a file, within bounds."""
        half_a_day = median([tally.decisions for tally in self.tallies([file])] or [0]) / 2
        return min(max(half_a_day, _FEWEST_TO_REPLACE), _MOST_TO_REPLACE)

    def _first_use(self, file: str) -> float:
        placed = [swap.last_decision + 0.5 for swap in self._swaps if swap.successor == file]
        decided = [tally.first_decision for tally in self.tallies([file])]
        return min(placed + decided, default=NO_LIMIT)

    def twins(self, file: str) -> list[str]:
        """Return the files that decide as this one does, itself among them."""
        return self._twins.get(file, [file])

    def tallies(self, files: Iterable[str]) -> list[Tally]:
        return [tally for file in files for tally in self._tallies.get(file, ())]

    def events_of(self, files: Iterable[str]) -> list[Event]:
        wanted = set(files)
        return [event for event in self.events if event.model in wanted]

    def histories(self) -> list[list[str]]:
        """Return the files in groups: a model with its twins and all that `renew` made from it."""
        group_of = {file: set(self.twins(file)) for file in self.cards}
        for swap in self._swaps:
            one, other = group_of.get(swap.model), group_of.get(swap.successor or "")
            if one and other and one is not other:
                one |= other
                for file in other:
                    group_of[file] = one
        groups = defaultdict[str, list[str]](list)
        for file in self.cards:
            groups[min(group_of[file])].append(file)
        return list(groups.values())

    def evidence_for(self, file: str) -> dict[str, int]:
        """Return the files whose decisions test this file's promises, each with its last serial.

        A file that `renew` only steered inherits the evidence on its predecessors, since one night
        is too short to test anything. One that answers an alarm or is a new model starts afresh.
        """
        last_serials = dict.fromkeys(self.twins(file), NO_LIMIT)
        for swap in reversed(self._swaps):
            is_inherited = swap.kind == "renewed" and not self._starts_afresh(swap)
            if is_inherited and swap.successor in last_serials and swap.model not in last_serials:
                last_serials |= dict.fromkeys(self.twins(swap.model), swap.last_decision)
        return last_serials

    def _starts_afresh(self, renewal: Event) -> bool:
        if "is_afresh" in renewal.facts:
            return bool(renewal.facts["is_afresh"])
        # Format 2 of the log has only the event that comes next.
        return any(e.serial == renewal.serial + 1 and e.kind == "answered" for e in self.events)

    def counted_from(self, last_serials: Mapping[str, int]) -> int:
        """Return the first decision that counts, which is later once an alarm is acknowledged."""
        acknowledged = (
            event.last_decision
            for event in self.events_of(last_serials)
            if event.kind == "acknowledged" and event.last_decision <= last_serials[event.model]
        )
        return max(acknowledged, default=0) + 1

    def recent_from(self, last_serials: Mapping[str, int]) -> int:
        """Return the first decision of these files' last two weeks of use.

        Their end is the middle day of the last few decisions, so one wrong clock cannot move it.
        """
        tallies = [
            t for t in self.tallies(last_serials) if t.first_decision <= last_serials[t.model]
        ]
        days = list[int]()
        for tally in sorted(tallies, key=lambda each: -each.last_decision)[:_DATING_DECISIONS]:
            days += [tally.day] * min(max(tally.decisions, 1), _DATING_DECISIONS - len(days))
        last_day = sorted(days)[len(days) // 2] if days else 0
        recent = (t for t in tallies if last_day - _RECENT_DAYS < t.day <= last_day)
        return min((tally.first_decision for tally in recent), default=0)

    def n_accepted(self, last_serials: Mapping[str, int], first: int) -> float:
        """Return about how many cases these files accepted, from the serial `first` on."""
        return sum(
            (tally.decisions - tally.rejected)
            * _share_between(tally, first, last_serials[tally.model])
            for tally in self.tallies(last_serials)
        )

    def is_replaced(self, file: str) -> bool:
        """Whether `renew` has put another file in this one's place."""
        swaps = self._swaps_of(file)
        return bool(swaps) and swaps[-1].successor != file

    def _swaps_of(self, file: str) -> list[Event]:
        twins = self.twins(file)
        return [swap for swap in self._swaps if swap.model in twins or swap.successor == file]

    def is_deciding(self, file: str) -> bool:
        """Whether a file is in use, which it is until others for its target have taken over."""
        own = self._tallies.get(file, [])
        last_decision = own[-1].last_decision if own else 0
        swaps, is_replaced = self._swaps_of(file), self.is_replaced(file)
        if not (own or swaps) or (is_replaced and last_decision <= swaps[-1].last_decision):
            return False
        placed = max((swap.last_decision for swap in swaps if swap.successor == file), default=0)
        target = self.cards[file].target
        rivals = [name for name, card in self.cards.items() if card.target == target]
        rivals.remove(file)
        n_later = _n_decided_after(self.tallies(rivals), max(last_decision, placed))
        if n_later < (_FEWEST_TO_REPLACE if is_replaced else self._n_to_take_over(file)):
            return True
        if is_replaced:
            return self._is_a_replica(own, rivals, swaps[-1].last_decision, n_later)
        began = max(self._first_use(file), placed)
        newer = [first for name in rivals if (first := self._first_use(name)) > began]
        return bool(own) and self._is_a_replica(own, rivals, min(newer, default=began), n_later)

    def _is_a_replica(
        self, own: list[Tally], rivals: list[str], superseded: float, n_later: float
    ) -> bool:
        """Whether a file went on beside newer ones, and its pause may only be a wait for work."""
        last_day = own[-1].day
        days_later = [t for t in self.tallies(rivals) if t.day >= last_day + _REPLICA_DAYS]
        if _n_decided_after(days_later, own[-1].last_decision) >= _FEWEST_TO_REPLACE:
            return False
        n_beside = _n_decided_after([t for t in own if t.day >= last_day - 1], superseded)
        return n_later < _REPLICA_PAUSE * n_beside


def n_covered_by_policy(tallies: Iterable[Tally]) -> float:
    """Return at least how many cases were accepted at their file's own cost."""
    return sum(max(tally.decisions - tally.rejected - tally.outside, 0) for tally in tallies)


def _n_decided_after(tallies: Iterable[Tally], serial: float) -> float:
    return sum(tally.decisions * _share_between(tally, serial + 1, NO_LIMIT) for tally in tallies)


def _share_between(tally: Tally, first: float, last: float) -> float:
    """Return about what share of a tally's decisions have serials from `first` to `last`."""
    n_between = min(tally.last_decision, last) - max(tally.first_decision, first) + 1
    return max(n_between, 0) / (tally.last_decision - tally.first_decision + 1)
