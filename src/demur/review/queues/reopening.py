"""Keeps the open cases in step with the answers.

Every case that was rejected or drawn, and is not forgotten, is open or has a verdict. A case with
a verdict is open again if it needs another opinion.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

from sqlalchemy import Connection, Row, delete, false, or_, select

from demur.log.class_names import ClassNames, logged_cards
from demur.log.ids import draws
from demur.log.judgement import Judgement, store_judgement, stored_judgement
from demur.log.schema import answers, decisions, holds, open_cases, passes
from demur.log.store import Store, next_serial
from demur.log.writing import ranks
from demur.review.answers.current import UNNAMED, Answer, CaseAnswers, current_answers
from demur.review.answers.verdicts import Verdicts

_SECOND_OPINIONS = 0.05  # the share of all answered cases that get one, to measure the reviewers
_SHUFFLED_SECONDS = 3600  # second opinions that were asked for within so long come in no order
_LAZY_GROWTH = 1.02


def update_open_cases(store: Store, connection: Connection, keys: Sequence[int]) -> None:
    """Close these cases, and open again those that need an answer or another opinion."""
    serials = select(decisions.c.serial).where(store.one_of(decisions.c.case_key, keys))
    for table in (open_cases, holds):
        connection.execute(delete(table).where(table.c.decision.in_(serials)))
    sent = _decisions_sent_to_review(store, connection, keys)
    keys = list(sent)
    cases = current_answers(store, connection, keys)
    discarded = stored_judgement(connection).discarded
    cards = logged_cards(store, connection)
    names = ClassNames.of_log(store, connection)
    was_passed = select(passes.c.case_key).where(store.one_of(passes.c.case_key, keys))
    passed, rows = set(connection.scalars(was_passed)), []
    for key, draw in zip(keys, draws(keys, "second opinion").tolist(), strict=True):
        case = cases[key]
        opinions = {name: given for name, given in case.opinions.items() if name not in discarded}
        current = partial(names.current, cards[sent[key][0].model].target)
        if case.truth:
            continue
        if not opinions:
            is_fresh = not case.opinions and key not in passed
            rows.append(_awaiting_an_answer(sent[key], is_fresh=is_fresh))
        elif _needs_another_opinion(case, opinions, current, is_sampled=draw < _SECOND_OPINIONS):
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
    case: CaseAnswers,
    opinions: dict[str, Answer],
    current: Callable[[str], str],
    *,
    is_sampled: bool,
) -> bool:
    """Return True for a tie, and for one named reviewer who is sampled or disputes a spot check.

    Args:
        current: gives today's name for a class.
    """
    votes = Counter(current(given.answer) for given in opinions.values())
    if len(opinions) > 1:
        most = votes.most_common(2)
        return len(most) == 2 and most[0][1] == most[1][1]
    is_disputed = case.check is not None and current(case.check.best_guess) not in votes
    return UNNAMED not in opinions and (is_disputed or is_sampled)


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


def judge_reviewers(store: Store, *, lazily: bool = False) -> bool:
    """Find who is no better than chance, and if that has changed, update the cases they answered.

    This reads every answer, so it has transactions of its own and keeps no writer waiting.

    Args:
        lazily: wait until there are 2% more answers, as those who store one at a time must.

    Returns:
        Whether any reviewer's standing has changed.
    """
    with store.reading() as connection:
        stored, last_answer = stored_judgement(connection), next_serial(connection, answers) - 1
        if last_answer <= stored.last_answer * (_LAZY_GROWTH if lazily else 1):
            return False
        new = Judgement(_guessing_reviewers(store, connection), last_answer)
    with store.writing() as connection:
        changed = new.discarded ^ stored_judgement(connection).discarded
        store_judgement(connection, new)
        if changed:
            theirs = select(answers.c.case_key).where(
                answers.c.reviewer.in_(changed), answers.c.is_truth == false()
            )
            update_open_cases(store, connection, list(set(connection.scalars(theirs))))
    return bool(changed)


def discarded_reviewers(store: Store, connection: Connection) -> frozenset[str]:
    """Return those who are no better than chance by all the answers so far."""
    stored = stored_judgement(connection)
    if stored.last_answer == next_serial(connection, answers) - 1:
        return stored.discarded
    return _guessing_reviewers(store, connection)


def _guessing_reviewers(store: Store, connection: Connection) -> frozenset[str]:
    """Nobody can be judged until an opinion shares its case with another answer."""
    other = answers.alias()
    compared = select(answers.c.serial).where(
        answers.c.is_truth == false(),
        other.c.case_key == answers.c.case_key,
        other.c.serial != answers.c.serial,
    )
    if connection.scalar(compared.limit(1)) is None:
        return frozenset()
    scores = Verdicts(store, connection).reviewers
    return frozenset(name for name, score in scores.items() if score.is_guessing)
