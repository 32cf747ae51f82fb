"""What stands of the answers to a case: each reviewer's latest, and the latest real outcome."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, false, select

from demur.log.schema import answers, decisions
from demur.log.store import Store

UNNAMED = ""
"""The one reviewer behind all the answers that were stored without a name."""

DECISION_COLUMNS = [
    column
    for column in decisions.c
    if column.name not in ("inputs", "kept", "notes", "hidden", "lookup_key")
]
"""All of a decision but its cells, which are large."""


class Answer(NamedTuple):
    """`was_asked` says that demur had handed the case out, so that nobody picked it."""

    answer: str
    by: str
    time: float
    was_asked: bool


@dataclass
class CaseAnswers:
    """The answers to one case, and the decisions that were made on it.

    Attributes:
        opinions: by reviewer, in the order in which they were given.
        decisions: oldest first, without repeats and without their inputs.
    """

    opinions: dict[str, Answer] = field(default_factory=dict)
    truth: Answer | None = None
    decisions: list[Row[Any]] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.opinions or self.truth)

    @property
    def id(self) -> str:
        """The user's own ID for it, or else that of its latest decision."""
        return self.decisions[-1].case_id or self.decisions[-1].decision_id

    @property
    def check(self) -> Row[Any] | None:
        """The latest decision that drew it for a spot check."""
        return next((each for each in reversed(self.decisions) if each.spot_check), None)

    @property
    def rejection(self) -> Row[Any] | None:
        """The first decision that rejected it."""
        return next((each for each in self.decisions if each.rejected), None)

    @property
    def was_asked(self) -> bool:
        return any(opinion.was_asked for opinion in self.opinions.values())


def current_answers(
    store: Store, connection: Connection, keys: Sequence[int] | None = None
) -> dict[int, CaseAnswers]:
    """Return these cases by key, or else every case that has ever had an answer."""
    cases = defaultdict[int, CaseAnswers](CaseAnswers)
    given = select(*answers.c[("serial", "case_key", "reviewer", "is_truth", *Answer._fields)])
    if keys is not None:
        given = given.where(store.one_of(answers.c.case_key, keys))
    for _, key, reviewer, is_truth, *fields in sorted(connection.execute(given)):
        case, answer = cases[key], None if fields[0] is None else Answer(*fields)
        if is_truth:
            case.truth = answer
        elif answer:
            case.opinions[reviewer] = answer
        else:
            case.opinions.pop(reviewer, None)
    query = select(*DECISION_COLUMNS).where(
        store.one_of(decisions.c.case_key, list(cases) if keys is None else keys),
        decisions.c.is_repeat == false(),
    )
    for decision in sorted(connection.execute(query), key=lambda row: row.serial):
        cases[decision.case_key].decisions.append(decision)
    return dict(cases)
