"""Keeps the open cases in step with the answers.

Every case that was rejected or drawn, and is not forgotten, is open or has a verdict. A case with
a verdict is open again if it needs another opinion.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import Connection, Row, delete, false, func, or_, select

from demur.log.ids import draws
from demur.log.schema import (
    answers,
    decisions,
    discarded_reviewers,
    holds,
    models,
    open_cases,
    passes,
)
from demur.log.store import Store
from demur.log.writing import ranks
from demur.review.answers.current import UNNAMED, Answer, CaseAnswers, current_answers
from demur.review.answers.reviewers import measure_reviewers

_SECOND_OPINIONS = 0.05  # the share of all answered cases that get one, to measure the reviewers
_SHUFFLED_SECONDS = 3600  # second opinions that were asked for within so long come in no order
_COMPARED = select(answers.c.case_key).group_by(answers.c.case_key).having(func.count() > 1)


def update_open_cases(store: Store, connection: Connection, keys: Sequence[int]) -> None:
    """Close these cases, and open again those that need an answer or another opinion."""
    serials = select(decisions.c.serial).where(store.one_of(decisions.c.case_key, keys))
    for table in (open_cases, holds):
        connection.execute(delete(table).where(table.c.decision.in_(serials)))
    sent = _decisions_sent_to_review(store, connection, keys)
    keys = list(sent)
    cases, discarded = current_answers(store, connection, keys), _stored_discarded(connection)
    was_passed = select(passes.c.case_key).where(store.one_of(passes.c.case_key, keys))
    passed, rows = set(connection.scalars(was_passed)), []
    for key, draw in zip(keys, draws(keys, "second opinion").tolist(), strict=True):
        case = cases[key]
        opinions = {name: given for name, given in case.opinions.items() if name not in discarded}
        if case.truth:
            continue
        if not opinions:
            is_fresh = not case.opinions and key not in passed
            rows.append(_awaiting_an_answer(sent[key], is_fresh=is_fresh))
        elif _needs_another_opinion(case, opinions, is_sampled=draw < _SECOND_OPINIONS):
            rows.append(_awaiting_another_opinion(sent[key][0], opinions.values()))
    store.insert_rows(connection, open_cases, rows)


def _decisions_sent_to_review(
    store: Store, connection: Connection, keys: Sequence[int]
) -> dict[int, list[Row[Any]]]:
    """Return the cases' rejections and spot checks that still have their inputs, oldest first."""
    query = select(*decisions.c["serial", "case_key", "time", "model", "spot_check", "saving"])
    query = query.where(
        store.one_of(decisions.c.case_key, keys),
        or_(decisions.c.rejected, decisions.c.spot_check),
        decisions.c.forgotten.is_(None),
    )
    sent = defaultdict(list)
    for decision in sorted(connection.execute(query), key=lambda row: row.serial):
        sent[decision.case_key].append(decision)
    return sent


def _needs_another_opinion(
    case: CaseAnswers, opinions: dict[str, Answer], *, is_sampled: bool
) -> bool:
    """Return True for a tie, and for one named reviewer who is sampled or disputes a spot check."""
    if len(opinions) > 1:
        votes = Counter(given.answer for given in opinions.values()).most_common(2)
        return len(votes) == 2 and votes[0][1] == votes[1][1]
    ((reviewer, given),) = opinions.items()
    is_disputed = case.check is not None and given.answer != case.check.best_guess
    return reviewer != UNNAMED and (is_disputed or is_sampled)


def _awaiting_an_answer(sent: list[Row[Any]], *, is_fresh: bool) -> dict[str, Any]:
    decision = next((each for each in sent if each.spot_check), sent[0])
    (rank,) = ranks(decision.spot_check, decision.saving, [decision.case_key], decision.time, 1)
    place = {"time": decision.time, "spot_check": decision.spot_check, "rank": float(rank)}
    return _row(decision) | place | {"is_second": False, "is_fresh": is_fresh}


def _awaiting_another_opinion(decision: Row[Any], opinions: Collection[Answer]) -> dict[str, Any]:
    """Such a case waits among the spot checks, whatever its decision was."""
    asked_at = max(given.time for given in opinions)
    (rank,) = ranks(True, 0, [decision.case_key], asked_at, _SHUFFLED_SECONDS)
    place = {"time": asked_at, "spot_check": True, "rank": float(rank)}
    return _row(decision) | place | {"is_second": True, "is_fresh": False}


def _row(decision: Row[Any]) -> dict[str, Any]:
    return {"decision": decision.serial, "model": decision.model, "case_key": decision.case_key}


def judge_if_compared(store: Store, keys: Sequence[int]) -> None:
    """Judge the reviewers again if one of these cases has several answers to compare."""
    with store.reading() as connection:
        query = _COMPARED.where(store.one_of(answers.c.case_key, keys)).limit(1)
        is_compared = connection.scalar(query) is not None
    if is_compared:
        judge_reviewers(store)


def judge_reviewers(store: Store) -> None:
    """Find who is no better than chance. If that has changed, update the cases they answered.

    This reads many answers, so it has transactions of its own and keeps no writer waiting.
    """
    with store.reading() as connection:
        discarded = _guessing_reviewers(store, connection)
        if discarded == _stored_discarded(connection):
            return
    with store.writing() as connection:
        changed = discarded ^ _stored_discarded(connection)
        connection.execute(delete(discarded_reviewers))
        store.insert(connection, discarded_reviewers, {"name": sorted(discarded)})
        theirs = select(answers.c.case_key).where(
            answers.c.reviewer.in_(changed), answers.c.is_truth == false()
        )
        update_open_cases(store, connection, list(set(connection.scalars(theirs))))


def _guessing_reviewers(store: Store, connection: Connection) -> set[str]:
    if not (keys := list(connection.scalars(_COMPARED))):
        return set()
    cards = (store.card(connection, model) for model in connection.scalars(select(models.c.model)))
    n_classes = max(len(card.classes) for card in cards)
    records = measure_reviewers(current_answers(store, connection, keys).values(), n_classes)
    return {name for name, record in records.items() if record.is_guessing}


def _stored_discarded(connection: Connection) -> set[str]:
    return set(connection.scalars(select(discarded_reviewers.c.name)))
