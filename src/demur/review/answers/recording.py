"""Adds answers to the log, and keeps the open cases in step with them."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row

from demur.common.errors import InputError, quoted
from demur.log.cases import Case, as_case, find, unknown_id
from demur.log.class_names import ClassNames, logged_cards
from demur.log.schema import answers
from demur.log.store import Store, check_storable, next_serial
from demur.review.answers.classes import Classes
from demur.review.answers.current import UNNAMED, CaseAnswers, current_answers
from demur.review.queues.handouts import handed_out, note_answered
from demur.review.queues.reopening import judge_reviewers, update_open_cases
from demur.review.queues.team import note_answer_by
from demur.tables.cells import cell_text

_MAX_PROBLEMS_NAMED = 10
_MIN_KNOWN_SHARE = 0.1  # of the IDs in a table of real outcomes
_IDS_AT_A_TIME = 10_000

Labels = Mapping[int, str | None]
"""By the key of a case. None withdraws an answer."""


@dataclass(frozen=True)
class Answered:
    """How many cases got this reviewer's first answer, another one, and the same one again.

    `unknown` counts the real outcomes that were skipped, since the log does not have their ID.
    """

    new: int
    corrected: int
    unchanged: int
    unknown: int = 0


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


def store_answers(
    store: Store, labels: Labels, source: AnswerSource, *, lazily: bool = False
) -> Answered:
    """Record answers in a transaction of their own, and then call `judge_reviewers`."""
    with store.writing() as connection:
        answered = record_answers(store, connection, labels, source)
    judge_reviewers(store, lazily=lazily)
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


class ReadAnswers(NamedTuple):
    """The class for each case's key, and how many answers were skipped for their unknown ID."""

    labels: dict[int, str]
    n_unknown: int


def read_answers(
    store: Store,
    given: Sequence[tuple[object, object]],
    *,
    place: Callable[[int], str] = "answer {}".format,
    new_classes: Sequence[str] = (),
    is_truth: bool = False,
) -> ReadAnswers:
    """Read pairs of an ID and a class, or raise an error that names the bad ones.

    A user's own ID answers each case that has it.

    Args:
        place: says where the pair with an index came from.
        is_truth: these are real outcomes. Some are usually of cases that were never scored, so
            unknown IDs are skipped, unless hardly any is known.
    """
    labels, problems, unknown = dict[int, str](), list[str](), list[str]()
    with store.reading() as connection:
        reader = AnswerReader(store, connection, new_classes)
        for index, name, found in _with_decisions(connection, [name for name, _ in given]):
            if is_truth and not found:
                unknown.append(name)
                continue
            try:
                if not found:
                    raise InputError(unknown_id(store, name))
                _add_labels(labels, reader.labels(found, given[index][1]), name)
            except InputError as error:
                problems.append(f"{place(index)}: {error}")
            if len(problems) == _MAX_PROBLEMS_NAMED:
                raise InputError("\n".join([*problems, "There may be more. Nothing was stored."]))
    if problems:
        raise InputError("\n".join(problems) + " Nothing was stored.")
    if (n_known := len(given) - len(unknown)) < _MIN_KNOWN_SHARE * len(given):
        raise InputError(
            f"only {n_known:,} of {len(given):,} IDs are known, so they may be the wrong ones: "
            f"{unknown_id(store, unknown[0])} Nothing was stored."
        )
    return ReadAnswers(labels, len(unknown))


def _with_decisions(
    connection: Connection, ids: Sequence[object]
) -> Iterator[tuple[int, str, list[Row[Any]]]]:
    """Yield each ID's index, its text and its decisions."""
    for start in range(0, len(ids), _IDS_AT_A_TIME):
        names = list(map(cell_text, ids[start : start + _IDS_AT_A_TIME]))
        found = find(connection, names)
        for index, name in enumerate(names, start):
            yield index, name, found.get(name, [])


def _add_labels(labels: dict[int, str], more: dict[int, str], name: str) -> None:
    for key, label in more.items():
        if labels.setdefault(key, label) != label:
            raise InputError(
                f"{quoted(name)} is answered twice, as {quoted(labels[key])} "
                f"and as {quoted(label)}."
            )


class AnswerReader:
    """Reads answers to a log's decisions as classes. It knows the models that the log had then."""

    def __init__(
        self, store: Store, connection: Connection, new_classes: Sequence[str] = ()
    ) -> None:
        self._cards = logged_cards(store, connection)
        self._names = ClassNames.of_log(store, connection)
        self._new_classes = new_classes
        self._classes: dict[str, Classes] = {}

    def case(self, decision: Row[Any]) -> Case:
        return as_case(self._cards[decision.model], decision, self._names)

    def classes(self, model: str) -> Classes:
        """Return the answers that are allowed for a model's decisions."""
        if model not in self._classes:
            card, names = self._cards[model], self._names
            offered = [*names.offered(card), *self._new_classes]
            self._classes[model] = Classes(offered, names.former(card))
        return self._classes[model]

    def labels(self, found: Sequence[Row[Any]], answer: object) -> dict[int, str]:
        """Return the class for each case among the decisions that one ID has, oldest first."""
        newest = found[-1].model  # an older model may never have known the class
        label, target = self.classes(newest).read(answer), self._cards[newest].target
        return {row.case_key: label for row in found if self._cards[row.model].target == target}
