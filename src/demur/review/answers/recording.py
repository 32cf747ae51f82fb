"""Adds answers to the log. A correction is a new entry, and the latest one stands."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlalchemy import Connection, Row, ScalarSelect, delete, select

from demur.common.errors import InputError, quoted
from demur.log.cases import find, unknown_id
from demur.log.schema import answers, decisions, holds, open_cases
from demur.log.store import Store, check_storable, in_lots, next_serial
from demur.review.answers.classes import Classes
from demur.tables.cells import cell_text

_MAX_PROBLEMS_NAMED = 10


@dataclass(frozen=True)
class Answered:
    """How many decisions got their first answer, another answer, and the same answer again."""

    new: int
    corrected: int
    unchanged: int


def standing_answer() -> ScalarSelect[Any]:
    """A column for a query of decisions: each one's answer, or null."""
    mine = select(answers.c.answer).where(answers.c.decision == decisions.c.serial)
    return mine.order_by(answers.c.serial.desc()).limit(1).correlate(decisions).scalar_subquery()


def standing_answers(connection: Connection, serials: Sequence[int]) -> dict[int, str | None]:
    query = select(decisions.c.serial, standing_answer())
    return {
        serial: answer
        for some in in_lots(serials)
        for serial, answer in connection.execute(query.where(decisions.c.serial.in_(some)))
    }


def record_answers(
    store: Store,
    given: Sequence[tuple[object, object]],
    *,
    by: str,
    place: Callable[[int], str] = "answer {}".format,
    new_classes: Sequence[str] = (),
) -> Answered:
    """Store pairs of an ID and a class, all or none. A user's ID answers each of its decisions."""
    check_storable("a reviewer's name", by)
    with store.reading() as connection:
        labels = _read(store, connection, given, place, new_classes)
    with store.writing() as connection:
        before = standing_answers(connection, list(labels))
        changed = {serial: label for serial, label in labels.items() if before[serial] != label}
        add_answers(store, connection, changed, by)
    n_new = sum(label is None for label in before.values())
    return Answered(n_new, len(changed) - n_new, len(labels) - len(changed))


def add_answers(store: Store, connection: Connection, labels: dict[int, Any], by: str) -> None:
    """Append an answer to each of these decisions, and close its case."""
    first, n = next_serial(connection, answers), len(labels)
    columns = range(first, first + n), list(labels), [time.time()] * n, list(labels.values())
    store.insert(connection, answers, [*columns, [by] * n])
    for some in in_lots(list(labels)):
        for table in (open_cases, holds):
            connection.execute(delete(table).where(table.c.decision.in_(some)))


def _read(
    store: Store,
    connection: Connection,
    given: Sequence[tuple[object, object]],
    place: Callable[[int], str],
    new_classes: Sequence[str],
) -> dict[int, str]:
    """The class for each decision's serial number, or an error that names the bad answers."""

    @cache
    def classes_of(model: str) -> Classes:
        return Classes([*store.card(connection, model).classes, *new_classes])

    def read(found: list[Row[Any]], answer: object) -> dict[int, str]:
        # The newest model names the class. An older one may never have known it.
        newest = found[-1].model
        label, target = classes_of(newest).read(answer), store.card(connection, newest).target
        alike = (row for row in found if store.card(connection, row.model).target == target)
        return {row.serial: label for row in alike}

    labels: dict[int, str] = {}
    problems = []
    for start in range(0, len(given), 10_000):
        some = [(cell_text(name), answer) for name, answer in given[start : start + 10_000]]
        found = find(connection, (name for name, _ in some))
        for index, (name, answer) in enumerate(some, start):
            try:
                if name not in found:
                    raise InputError(unknown_id(store, name))
                for serial, label in read(found[name], answer).items():
                    if labels.setdefault(serial, label) != label:
                        raise InputError(
                            f"{quoted(name)} is answered twice, as {quoted(labels[serial])} "
                            f"and as {quoted(label)}."
                        )
            except InputError as error:
                problems.append(f"{place(index)}: {error}")
            if len(problems) == _MAX_PROBLEMS_NAMED:
                raise InputError("\n".join([*problems, "There may be more. Nothing was stored."]))
    if problems:
        raise InputError("\n".join(problems) + " Nothing was stored.")
    return labels
