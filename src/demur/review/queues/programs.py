"""Review by a program: the open cases go out in memory, with no file."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from demur.common.errors import InputError, notices
from demur.log.cases import Fields
from demur.log.store import Location, Store, opened
from demur.review.answers.classes import Classes
from demur.review.answers.recording import AnswerReader, AnswerSource, store_answers
from demur.review.queues.handouts import drop_holds
from demur.review.queues.taking import handing_out
from demur.review.records.sheets import decisions_in_batches

_SECONDS_A_COMMIT = 1  # so a process that is killed loses only the answers of its last moments


@dataclass(frozen=True)
class OpenCase:
    """A case to answer. Like a queue's file, it has nothing that the model said.

    Attributes:
        row: the inputs, and any ID, group, time or stake column. None is a missing value.
        classes: the answers that it takes, besides "none of these".
    """

    decision_id: str
    row: Fields
    classes: list[str]


@dataclass
class Reviewed:
    """How many cases were answered, and by `decision_id`, why each of the others is still open."""

    answered: int = 0
    failed: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Taken:
    case: OpenCase
    key: int
    classes: Classes


def take(store: Location, *, limit: int | None = None, by: str | None = None) -> list[OpenCase]:
    """Return the open cases that `queue` would write. Give their answers to `answer` as dicts.

    Args:
        store: a SQLite file or a PostgreSQL URL.
        limit: at most this many.
        by: the reviewer that they are for. For a day nobody else gets them.
    """
    with opened(store) as log, handing_out(log, limit, by) as handout:
        return [taken.case for taken in _read_cases(log, handout.serials)]


def answer_with(
    store: Location,
    reviewer: Callable[[Fields], object],
    *,
    limit: int | None = None,
    by: str | None = None,
) -> Reviewed:
    """Call a function on each open case's row, and store what it returns as the answer.

    If a call raises an exception, or returns something that is no class, that case stays open and
    the others go on. Answers are stored as they come, so an interrupted run keeps them.

    Args:
        store: a SQLite file or a PostgreSQL URL.
        reviewer: takes a row as a dict, and returns a class or "none of these".
        limit: ask about at most this many cases.
        by: the name under which its answers are stored.
    """
    name = (by or "").strip()
    source = AnswerSource(name or "a function", is_named=bool(name))
    with opened(store) as log, handing_out(log, limit, by) as handout:
        reviewed = _ask_about_each(log, _read_cases(log, handout.serials), reviewer, source)
        with log.writing() as connection:
            drop_holds(log, connection, handout.serials, source.reviewer)
    if reviewed.failed:
        n_failed, why = f"{len(reviewed.failed):,}", next(iter(reviewed.failed.values()))
        notices.warning("Cases that got no answer and stay open: %s. The first: %s", n_failed, why)
    return reviewed


def _ask_about_each(
    log: Store, cases: list[_Taken], reviewer: Callable[[Fields], object], source: AnswerSource
) -> Reviewed:
    reviewed, unstored, stored_at = Reviewed(), dict[int, str](), time.monotonic()
    try:
        for taken in cases:
            try:
                unstored[taken.key] = taken.classes.read(reviewer(taken.case.row))
                reviewed.answered += 1
            except Exception as error:  # the user's function may raise anything
                reviewed.failed[taken.case.decision_id] = _described(error)
            if unstored and time.monotonic() > stored_at + _SECONDS_A_COMMIT:
                store_answers(log, unstored, source, lazily=True)
                unstored, stored_at = {}, time.monotonic()
    finally:
        store_answers(log, unstored, source)
    return reviewed


def _described(error: Exception) -> str:
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


def _read_cases(log: Store, serials: list[int]) -> list[_Taken]:
    cases = []
    with log.reading() as connection:
        reader = AnswerReader(log, connection)
        for some in decisions_in_batches(log, connection, serials):
            for decision in some:
                shown = reader.case(decision)
                case = OpenCase(shown.decision_id, shown.fields, shown.classes)
                cases.append(_Taken(case, decision.case_key, reader.classes(decision.model)))
    return cases
