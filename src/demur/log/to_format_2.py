"""The step from format 1, which had no cases, reviewers or events.

Format 1 did not record a row's file, so rows without an ID are one case if their inputs are equal.
Its answers become those of one unnamed reviewer, so that the latest still stands.
"""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any, Self

from sqlalchemy import Connection, Row, text

from demur.log.ids import case_keys

_NEW_COLUMNS = (
    "demur_decisions ADD case_key BIGINT NOT NULL DEFAULT 0",
    "demur_decisions ADD is_repeat BOOLEAN NOT NULL DEFAULT FALSE",
    "demur_decisions ADD is_as_filed BOOLEAN NOT NULL DEFAULT TRUE",
    "demur_decisions ADD stake {double}",
    "demur_decisions ADD run BIGINT NOT NULL DEFAULT 0",
    "demur_answers ADD case_key BIGINT NOT NULL DEFAULT 0",
    "demur_answers ADD reviewer TEXT NOT NULL DEFAULT ''",
    "demur_answers ADD is_truth BOOLEAN NOT NULL DEFAULT FALSE",
    "demur_open_cases ADD is_second BOOLEAN NOT NULL DEFAULT FALSE",
    "demur_tallies ADD outside BIGINT NOT NULL DEFAULT 0",
    "demur_tallies ADD review_bill {double} NOT NULL DEFAULT 0",
)
_NEW_TABLES = (
    """demur_events (
        serial {serial} NOT NULL PRIMARY KEY, time {double} NOT NULL, model TEXT NOT NULL,
        kind TEXT NOT NULL, last_decision BIGINT NOT NULL, note TEXT NOT NULL, facts TEXT NOT NULL
    )""",
    "demur_reviewers (name TEXT NOT NULL PRIMARY KEY, seen {double} NOT NULL)",
)
_TYPES = {
    "sqlite": {"serial": "INTEGER", "double": "DOUBLE"},
    "postgresql": {"serial": "BIGINT", "double": "DOUBLE PRECISION"},
}
_ROWS_AT_A_TIME = 20_000
_SECONDS_A_DAY = 86_400


def to_format_2(connection: Connection) -> None:
    """The open cases are left as they are, since the next step rebuilds them."""
    run_sql(connection, *(f"ALTER TABLE {change}" for change in _NEW_COLUMNS))
    run_sql(connection, *(f"CREATE TABLE {table}" for table in _NEW_TABLES))
    find_cases(connection)
    run_sql(
        connection,
        """UPDATE demur_answers SET case_key = (
            SELECT case_key FROM demur_decisions WHERE serial = demur_answers.decision
        )""",
        "DROP INDEX demur_answers_by_decision",
        "CREATE INDEX demur_decisions_by_key ON demur_decisions (case_key, is_repeat)",
        "CREATE INDEX demur_answers_by_case ON demur_answers (case_key)",
        "INSERT INTO demur_events VALUES (1, 0, '', 'migrated', 0, '', '{{}}')",
    )


def run_sql(connection: Connection, *statements: str) -> None:
    """Run statements in which {serial} and {double} stand for the database's own types."""
    for statement in statements:
        connection.execute(text(statement.format(**_TYPES[connection.dialect.name])))


@dataclass(frozen=True)
class _Card:
    """What the step needs from a card of format 1.

    Attributes:
        cost: the cost of every row, or None if each row's comes from its stake.
        stake: the price of a mistake, if all rows share one.
    """

    target: str
    cost: float | None
    stake: float | None
    review_price: float

    @classmethod
    def parse(cls, stored: str) -> Self:
        card = defaultdict[str, Any](lambda: None, json.loads(stored))
        has_one_cost = card["guarantee"] or card["max_reject"] or card["review_cost"] is not None
        cost = None if card["stake_column"] and not has_one_cost else card["cost"]
        stake = None
        if card["review_price"] and not card["stake_column"]:
            matrix = card["cost_matrix"]
            stake = card["mistake_price"] or (max(map(max, matrix)) if matrix else None)
        return cls(card["target"], cost, stake, card["review_price"] or 0)


def find_cases(connection: Connection) -> None:
    """Fill in the new columns of each decision that lacks them, and count each case once."""
    stored = connection.execute(text("SELECT model, card FROM demur_models"))
    finder = _CaseFinder({model: _Card.parse(card) for model, card in stored})
    read = text(
        f"""SELECT serial, time, model, decision_id, case_id, cost, rejected, inputs,
            case_key, is_as_filed, run
        FROM demur_decisions WHERE serial > :last ORDER BY serial LIMIT {_ROWS_AT_A_TIME}"""
    )
    fill_in = text(
        """UPDATE demur_decisions SET case_key = :case_key, is_repeat = :is_repeat,
            is_as_filed = :is_as_filed, stake = :stake, run = :run
        WHERE serial = :serial"""
    )
    last = 0
    while rows := connection.execute(read, {"last": last}).all():
        if changes := [change for row in rows if (change := finder.see(row))]:
            connection.execute(fill_in, changes)
        last = rows[-1].serial
    correct_tally = text(
        """UPDATE demur_tallies SET decisions = decisions - :repeats,
            rejected = rejected - :rejected_repeats, outside = outside + :outside,
            review_bill = review_bill + :review_price * :rejected
        WHERE model = :model AND day = :day"""
    )
    for (model, day), counts in finder.counts.items():
        price = float(finder.cards[model].review_price)
        names = "repeats", "rejected_repeats", "outside", "rejected"
        values = {name: counts[name] for name in names}
        connection.execute(
            correct_tally, {**values, "model": model, "day": day, "review_price": price}
        )


class _CaseFinder:
    """Goes through the decisions in order. Format 1's are those whose `run` is 0.

    Attributes:
        counts: by model and day, what corrects format 1's tallies, which counted every decision.
    """

    def __init__(self, cards: dict[str, _Card]) -> None:
        self.cards = cards
        self.counts = defaultdict[tuple[str, int], Counter[str]](Counter)
        self._cases, self._results = set[int](), set[int]()
        self._run, self._run_time = 0, 0.0

    def see(self, row: Row[Any]) -> dict[str, Any] | None:
        """Return the decision's new columns, or None if it has them already."""
        card, key, is_as_filed = self.cards[row.model], row.case_key, bool(row.is_as_filed)
        if not row.run:
            key = int(case_keys(card.target, [row.case_id], [row.inputs or row.decision_id])[0])
            is_as_filed = card.cost is None or row.cost == card.cost
        case, result = hash((key, row.model)), hash((key, row.model, is_as_filed, row.rejected))
        is_counted, is_repeat = case in self._cases, result in self._results
        self._cases.add(case)
        self._results.add(result)
        if row.run:
            return None
        counts = self.counts[row.model, int(row.time // _SECONDS_A_DAY)]
        if is_counted:
            counts.update(repeats=1, rejected_repeats=int(row.rejected))
        else:
            counts.update(rejected=int(row.rejected), outside=int(not is_as_filed))
        if row.time != self._run_time:
            self._run, self._run_time = row.serial, row.time
        found = {"case_key": key, "is_repeat": is_repeat, "is_as_filed": is_as_filed}
        return found | {"serial": row.serial, "stake": card.stake, "run": self._run}
