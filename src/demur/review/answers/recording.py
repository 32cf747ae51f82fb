"""Adds answers to the log, and keeps the open cases in step with them."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlalchemy import Connection, Row, delete, select

from demur.common.errors import InputError, quoted
from demur.log.cases import find, unknown_id
from demur.log.ids import draws
from demur.log.schema import answers, decisions, holds, open_cases
from demur.log.store import Store, check_storable, next_serial
from demur.log.writing import ranks
from demur.review.answers.classes import Classes
from demur.review.answers.current import UNNAMED, CaseAnswers, current_answers
from demur.review.answers.reviewers import note_reviewer
from demur.tables.cells import cell_text

_MAX_PROBLEMS_NAMED = 10
_SECOND_OPINIONS = 0.05  # the share of all answered cases that get one, to measure the reviewers
_SOON = 1e9  # taken off the rank of a second opinion, which puts it before any spot check

Labels = Mapping[int, str | None]
"""By the key of a case. None withdraws an answer."""


@dataclass(frozen=True)
class Answered:
    """How many cases got this reviewer's first answer, another one, and the same one again."""

    new: int
    corrected: int
    unchanged: int


@dataclass(frozen=True)
class AnswerSource:
    """Who answers: a reviewer, or whoever reports real outcomes. `by` is for the record."""

    by: str
    is_named: bool = True
    is_truth: bool = False

    def __post_init__(self) -> None:
        check_storable("a reviewer's name", self.by)

    @property
    def reviewer(self) -> str:
        """The same however the name is typed."""
        return " ".join(self.by.casefold().split()) if self.is_named else UNNAMED

    def answer_to(self, case: CaseAnswers) -> str | None:
        given = case.truth if self.is_truth else case.opinions.get(self.reviewer)
        return given.answer if given else None


def record_answers(
    store: Store, connection: Connection, labels: Labels, source: AnswerSource
) -> Answered:
    """In a writing transaction. Another answer corrects only the same source's own."""
    answered_cases = current_answers(store, connection, list(labels))
    before = {key: source.answer_to(answered_cases[key]) for key in labels}
    changed = {key: label for key, label in labels.items() if before[key] != label}
    first = next_serial(connection, answers)
    columns = {
        "serial": range(first, first + len(changed)),
        "decision": [answered_cases[key].decisions[-1].serial for key in changed],
        "answer": list(changed.values()),
        "case_key": list(changed),
    }
    same = {"time": time.time(), "by": source.by, "reviewer": source.reviewer}
    store.insert(connection, answers, columns, same | {"is_truth": source.is_truth})
    if not source.is_truth:
        note_reviewer(connection, source.reviewer)
    _reopen(store, connection, list(changed))
    n_new = sum(label is None for label in before.values())
    return Answered(n_new, len(changed) - n_new, len(labels) - len(changed))


def _reopen(store: Store, connection: Connection, keys: list[int]) -> None:
    """Close these cases, and open again those that still need an answer or a second one."""
    serials = select(decisions.c.serial).where(store.one_of(decisions.c.case_key, keys))
    for table in (open_cases, holds):
        connection.execute(delete(table).where(table.c.decision.in_(serials)))
    answered_cases, rows = current_answers(store, connection, keys), []
    for key, draw in zip(keys, draws(keys, "second opinion").tolist(), strict=True):
        case = answered_cases[key]
        sent = [d for d in case.decisions if (d.rejected or d.spot_check) and not d.forgotten]
        is_single = len(case.opinions) == 1 and UNNAMED not in case.opinions and not case.truth
        if sent and not case:
            rank = ranks([sent[0].spot_check], [sent[0].saving], [key], sent[0].time)[0]
            rows.append(
                (sent[0].serial, sent[0].time, sent[0].model, sent[0].spot_check, rank, False)
            )
        elif sent and is_single and (case.is_disputed or draw < _SECOND_OPINIONS):
            rank = ranks([True], [0], [key], time.time() + _SOON, 3600)[0]
            rows.append((sent[0].serial, time.time(), sent[0].model, True, rank, True))
    columns = zip(open_cases.columns.keys(), zip(*rows, strict=True), strict=False)
    store.insert(connection, open_cases, dict(columns))


def read_answers(
    store: Store,
    given: Sequence[tuple[object, object]],
    *,
    place: Callable[[int], str] = "answer {}".format,
    new_classes: Sequence[str] = (),
) -> Labels:
    """Pairs of an ID and a class, or an error that names the bad ones.

    A user's own ID answers each case that has it.
    """
    with store.reading() as connection:
        return _read(store, connection, given, place, new_classes)


def _read(
    store: Store,
    connection: Connection,
    given: Sequence[tuple[object, object]],
    place: Callable[[int], str],
    new_classes: Sequence[str],
) -> dict[int, str]:
    """The class for each case's key, or an error that names the bad answers."""

    @cache
    def classes_of(model: str) -> Classes:
        return Classes([*store.card(connection, model).classes, *new_classes])

    def read(found: list[Row[Any]], answer: object) -> dict[int, str]:
        # The newest model names the class. An older one may never have known it.
        newest = found[-1].model
        label, target = classes_of(newest).read(answer), store.card(connection, newest).target
        alike = (row for row in found if store.card(connection, row.model).target == target)
        return {row.case_key: label for row in alike}

    labels: dict[int, str] = {}
    problems = []
    for start in range(0, len(given), 10_000):
        some = [(cell_text(name), answer) for name, answer in given[start : start + 10_000]]
        found = find(connection, (name for name, _ in some))
        for index, (name, answer) in enumerate(some, start):
            try:
                if name not in found:
                    raise InputError(unknown_id(store, name))
                for key, label in read(found[name], answer).items():
                    if labels.setdefault(key, label) != label:
                        raise InputError(
                            f"{quoted(name)} is answered twice, as {quoted(labels[key])} "
                            f"and as {quoted(label)}."
                        )
            except InputError as error:
                problems.append(f"{place(index)}: {error}")
            if len(problems) == _MAX_PROBLEMS_NAMED:
                raise InputError("\n".join([*problems, "There may be more. Nothing was stored."]))
    if problems:
        raise InputError("\n".join(problems) + " Nothing was stored.")
    return labels
