"""Adds answers to the log, and keeps the open cases in step with them."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlalchemy import Connection, Row

from demur.common.errors import InputError, quoted
from demur.log.cases import find, unknown_id
from demur.log.schema import answers
from demur.log.store import Store, check_storable, next_serial
from demur.review.answers.classes import Classes
from demur.review.answers.current import UNNAMED, CaseAnswers, current_answers
from demur.review.queues.handouts import handed_out, note_answered
from demur.review.queues.reopening import judge_if_compared, update_open_cases
from demur.review.queues.team import note_answer_by
from demur.tables.cells import cell_text

_MAX_PROBLEMS_NAMED = 10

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
        """The name in small letters and with single spaces, or `UNNAMED`."""
        return " ".join(self.by.casefold().split()) if self.is_named else UNNAMED

    def answer_to(self, case: CaseAnswers) -> str | None:
        given = case.truth if self.is_truth else case.opinions.get(self.reviewer)
        return given.answer if given else None


def store_answers(store: Store, labels: Labels, source: AnswerSource) -> Answered:
    """Record answers in a transaction of their own, and then judge the reviewers by them."""
    with store.writing() as connection:
        answered = record_answers(store, connection, labels, source)
    judge_if_compared(store, list(labels))
    return answered


def record_answers(
    store: Store, connection: Connection, labels: Labels, source: AnswerSource
) -> Answered:
    """Add answers in a writing transaction. Each corrects only the same source's earlier one."""
    cases = current_answers(store, connection, list(labels))
    before = {key: source.answer_to(cases[key]) for key in labels}
    changed = [key for key, label in labels.items() if before[key] != label]
    new = [key for key in changed if before[key] is None]
    first, asked = next_serial(connection, answers), handed_out(store, connection, changed)
    columns = {
        "serial": range(first, first + len(changed)),
        "decision": [cases[key].decisions[-1].serial for key in changed],
        "answer": [labels[key] for key in changed],
        "case_key": changed,
        "was_asked": [key in asked for key in changed],
    }
    same = {"time": time.time(), "by": source.by, "reviewer": source.reviewer}
    store.insert(connection, answers, columns, same | {"is_truth": source.is_truth})
    if changed and not source.is_truth:
        note_answer_by(connection, source.reviewer)
        note_answered(store, connection, new, source.reviewer)
    update_open_cases(store, connection, changed)
    return Answered(len(new), len(changed) - len(new), len(labels) - len(changed))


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
