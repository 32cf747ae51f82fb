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


class Answer(NamedTuple):
    answer: str
    by: str
    time: float


@dataclass
class CaseAnswers:
    """Of one case.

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
    def check(self) -> Row[Any] | None:
        """The latest decision that drew it for a spot check."""
        return next((each for each in reversed(self.decisions) if each.spot_check), None)

    @property
    def is_disputed(self) -> bool:
        """Whether it is a spot check on which the model and just one named reviewer differ."""
        if self.truth or len(self.opinions) != 1 or UNNAMED in self.opinions or not self.check:
            return False
        return next(iter(self.opinions.values())).answer != self.check.best_guess


def current_answers(
    store: Store, connection: Connection, keys: Sequence[int] | None = None
) -> dict[int, CaseAnswers]:
    """These cases, or every case that has ever had an answer."""
    answered_cases = defaultdict[int, CaseAnswers](CaseAnswers)
    given = select(*answers.c["case_key", "reviewer", "is_truth", "answer", "by", "time", "serial"])
    if keys is not None:
        given = given.where(store.one_of(answers.c.case_key, keys))
    rows = sorted(connection.execute(given), key=lambda row: row[-1])
    for key, reviewer, is_truth, answer, by, at, _ in rows:
        case, said = answered_cases[key], None if answer is None else Answer(answer, by, at)
        if is_truth:
            case.truth = said
        elif said:
            case.opinions[reviewer] = said
        else:
            case.opinions.pop(reviewer, None)
    unread = {"inputs", "kept", "notes", "hidden", "lookup_key"}
    query = select(*(column for column in decisions.c if column.name not in unread)).where(
        store.one_of(decisions.c.case_key, list(answered_cases) if keys is None else keys),
        decisions.c.is_repeat == false(),
    )
    for decision in sorted(connection.execute(query), key=lambda row: row[0]):
        answered_cases[decision.case_key].decisions.append(decision)
    return dict(answered_cases)
