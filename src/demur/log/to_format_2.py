"""The step from format 1, which had no cases, reviewers or events.

Format 1 did not record a row's file, so rows without an ID are one case if their inputs are equal.
Its answers become those of one unnamed reviewer, so that the latest still stands.
"""

from collections import defaultdict
from typing import Any

from sqlalchemy import Connection, Row, Table, bindparam, delete, false, insert, select, update

from demur.card.schema import Card, parse_card
from demur.log.ids import case_keys
from demur.log.schema import (
    SECONDS_A_DAY,
    answers,
    decisions,
    events,
    models,
    open_cases,
    reviewers,
    tallies,
)
from demur.policy.policy import Policy

_ADDED: dict[Table, dict[str, object]] = {
    decisions: {"case_key": 0, "is_repeat": False, "is_as_filed": True, "stake": None, "run": 0},
    answers: {"case_key": 0, "reviewer": "''", "is_truth": False},
    open_cases: {"is_second": False},
    tallies: {"outside": 0, "review_bill": 0},
}
_ROWS_AT_A_TIME = 20_000


def to_format_2(connection: Connection) -> None:
    for table, defaults in _ADDED.items():
        for name, default in defaults.items():
            kind = table.c[name].type.compile(connection.dialect)
            rule = "" if default is None else f" NOT NULL DEFAULT {default}"
            connection.exec_driver_sql(f"ALTER TABLE {table.name} ADD {name} {kind}{rule}")
    for table in (events, reviewers):
        table.create(connection)
    cards = {
        m: parse_card(card, f"the model {m}") for m, card in connection.execute(select(models))
    }
    _find_cases(connection, cards)
    of_decision = select(decisions.c.case_key).where(decisions.c.serial == answers.c.decision)
    connection.execute(update(answers).values(case_key=of_decision.scalar_subquery()))
    connection.exec_driver_sql("DROP INDEX demur_answers_by_decision")
    for index in (*decisions.indexes, *answers.indexes):
        if "case_key" in index.columns:
            index.create(connection)
    _open_each_case_once(connection)
    connection.execute(insert(events).values((1, 0, "", "migrated", 0, "", "{}")))


def _find_cases(connection: Connection, cards: dict[str, Card]) -> None:
    policies = {model: Policy.of(card) for model, card in cards.items()}
    kinds, counted, counts = set[Any](), set[Any](), defaultdict[Any, list[int]](lambda: [0, 0, 0])
    last, run = 0, (0, 0.0)
    query = select(decisions).order_by(decisions.c.serial).limit(_ROWS_AT_A_TIME)
    while rows := connection.execute(query.where(decisions.c.serial > last)).all():
        changes = []
        for row in rows:
            policy, run = policies[row.model], run if run[1] == row.time else (row.serial, row.time)
            key = _key_of(row, policy.card)
            is_as_filed = bool(policy.stake_in_force or row.cost == policy.cost)
            kind = hash((key, row.model, is_as_filed, row.rejected))
            stake = policy.common_stake if policy.prices.review_price else None
            found = {"case_key": key, "is_repeat": kind in kinds, "is_as_filed": is_as_filed}
            changes.append(found | {"stake": stake, "run": run[0], "of": row.serial})
            tally = counts[row.model, int(row.time // SECONDS_A_DAY)]
            if (case := hash((key, row.model))) not in counted:
                tally[:] = tally[0] + 1, tally[1] + row.rejected, tally[2] + (not is_as_filed)
            kinds.add(kind)
            counted.add(case)
        connection.execute(update(decisions).where(decisions.c.serial == bindparam("of")), changes)
        last = rows[-1].serial
    for (model, day), (n_cases, n_rejected, n_outside) in counts.items():
        bill = n_rejected * (policies[model].prices.review_price or 0)
        values = {"decisions": n_cases, "rejected": n_rejected, "outside": n_outside}
        that_day = update(tallies).where(tallies.c.model == model, tallies.c.day == day)
        connection.execute(that_day.values(**values, review_bill=bill))


def _key_of(row: Row[Any], card: Card) -> int:
    return int(case_keys(card.target, [row.case_id], [row.inputs or row.decision_id])[0])


def _open_each_case_once(connection: Connection) -> None:
    in_order = select(answers.c.case_key, answers.c.answer).order_by(answers.c.serial)
    latest = {key: answer for key, answer in connection.execute(in_order)}  # noqa: C416
    closed = {key for key, answer in latest.items() if answer is not None}
    query = select(open_cases.c.decision, decisions.c.case_key).join(
        decisions, decisions.c.serial == open_cases.c.decision
    )
    spare = []
    for serial, key in connection.execute(query.order_by(open_cases.c.decision)).all():
        spare += [{"of": serial}] * (key in closed)
        closed.add(key)
    if spare:
        gone = delete(open_cases).where(open_cases.c.decision == bindparam("of"))
        connection.execute(gone, spare)
    # Format 1 handed spot checks out in rising order, which gave them away.
    scattered = open_cases.c.decision * 40_503 % 65_537 / 65_537.0 - open_cases.c.time
    is_check = open_cases.c.spot_check != false()
    connection.execute(update(open_cases).where(is_check).values(rank=scattered))
