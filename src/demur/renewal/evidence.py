"""What the log holds about a live model, read at one moment."""

from dataclasses import dataclass, field
from itertools import cycle
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sqlalchemy import Connection, Row, false, select

from demur.log.events import facts_of
from demur.log.schema import decisions
from demur.log.store import Store
from demur.renewal.versions import Versions
from demur.review.answers.classes import NONE_OF_THESE
from demur.review.answers.current import CaseAnswers
from demur.review.answers.reviewers import team_error
from demur.review.answers.verdicts import Verdicts
from demur.review.monitoring.checks import Accepted
from demur.review.monitoring.histories import History, histories_of
from demur.review.records.export import Example, as_training_table, examples_of
from demur.review.records.sheets import as_sheet, as_table, decisions_in_lots, field_columns
from demur.runtime.runner import Runner

Floats = NDArray[np.float64]

_HALF_LIFE = 800  # in verdicts, or as many as are new
_MAX_VERDICTS = 20_000
_LATEST_ROWS, _MAX_LATEST_ROWS = 1500, 10_000
_MIN_COMPARED = 50  # answers, before the reviewers' measured error is trusted
_MAX_REVIEWER_ERROR = 0.4


@dataclass(frozen=True)
class Memory:
    """What earlier runs have put on record, as the facts of their events.

    Attributes:
        verdicts, rows: how many the log had for this history at the last renewal.
        tried: its verdicts when a challenger was last trained.
        trained_until, held_out: the live model was trained on the cases up to this decision, apart
            from those with these keys.
    """

    verdicts: int = 0
    rows: int = 0
    tried: int = 0
    trained_until: int = 0
    held_out: list[int] = field(default_factory=list)
    target_is_held: bool = True


@dataclass(frozen=True)
class Sample:
    """Logged rows, oldest first. `stakes` is NaN where a row has none."""

    table: pa.Table
    stakes: Floats


@dataclass(frozen=True)
class Judged(Sample):
    """Rows with verdicts.

    Attributes:
        weights: one over the chance of an answer.
        recency: 1 for the latest, and half that a half-life earlier.
        n_voices: how many reviewers must have differed from the model for the verdict to. It is 0
            for a real outcome.
    """

    answers: NDArray[np.object_]
    weights: Floats
    recency: Floats
    n_voices: NDArray[np.int64]


class Evidence:
    """It reads through `connection`, and so is of use only while that is open."""

    def __init__(
        self,
        store: Store,
        connection: Connection,
        history: History,
        live: Runner,
        versions: Versions,
    ) -> None:
        self._store, self._connection, self.history = store, connection, history
        self.verdicts = Verdicts(store, connection)
        self.accepted = Accepted.read(connection, history, self.verdicts, is_stated=False)
        self.memory = _memory(history.events, live.content_hash, versions)
        self.examples = [
            each
            for each in examples_of(self.verdicts)
            if store.card(connection, each.decision.model).target == live.card.target
            and each.decision.reason != "unreadable"
        ]
        self.n_verdicts = sum(map(self._is_own, self.verdicts.cases.values()))
        self.n_rows: int = history.total("decisions")
        self.n_new = max(self.n_verdicts - self.memory.verdicts, 0)

    @property
    def reviewer_error(self) -> float | None:
        """As measured, if enough answers could be compared."""
        records = [each for each in self.verdicts.reviewers.values() if not each.is_guessing]
        error = team_error(records)
        if error is None or sum(each.compared for each in records) < _MIN_COMPARED:
            return None
        return min(round(error, 2), _MAX_REVIEWER_ERROR)

    def unseen(self) -> list[Example]:
        """The examples that the live model has not been trained on.

        A case that another model decided first may have gone into this one by hand.
        """
        until, held = self.memory.trained_until, set(self.memory.held_out)
        return [
            each
            for each in self.examples
            if self._is_own(self.verdicts.cases[each.decision.case_key])
            and (each.decision.serial > until or each.decision.case_key in held)
        ][-_MAX_VERDICTS:]

    def judged(self, examples: list[Example]) -> Judged:
        own = self._sample([each.decision for each in examples])
        cases = [self.verdicts.cases[each.decision.case_key] for each in examples]
        ages = np.arange(len(examples))[::-1]
        return Judged(
            own.table,
            own.stakes,
            answers=np.array([each.verdict.answer for each in examples], object),
            weights=np.array([each.weight for each in examples]),
            recency=0.5 ** (ages / max(_HALF_LIFE, self.n_new if self.memory.verdicts else 0)),
            n_voices=np.array(list(map(self.n_voices, cases)), np.int64),
        )

    def n_voices(self, case: CaseAnswers) -> int:
        return 0 if case.truth else 2 if case.check and self.verdicts.is_a_team else 1

    def latest(self, memory: Memory) -> Sample:
        """The latest rows, answered or not, as a guide to the next ones.

        A model is too sure of a row that it was trained on, so for the model that `memory`
        describes, a held-out row with the same fate stands in for each such row.
        """
        n_new = self.n_rows - self.memory.rows if self.memory.rows else 0
        query = select(decisions.c.serial, decisions.c.stake).where(
            decisions.c.model.in_(self.history.cards),
            decisions.c.is_repeat == false(),
            decisions.c.forgotten.is_(None),
            decisions.c.reason != "unreadable",
        )
        n_rows = min(max(n_new, _LATEST_ROWS), _MAX_LATEST_ROWS)
        found = self._connection.execute(query.order_by(decisions.c.serial.desc()).limit(n_rows))
        earlier = [e.decision for e in self.examples if e.decision.serial <= memory.trained_until]
        held = set(memory.held_out)
        trained = {each.serial: each.rejected for each in earlier if each.case_key not in held}
        spare = [each for each in reversed(earlier) if each.case_key in held]
        stand_ins = {
            fate: cycle([each for each in spare if each.rejected == fate]) for fate in (False, True)
        }
        rows = [
            next(stand_ins[trained[row.serial]], row) if row.serial in trained else row
            for row in found
        ]
        return self._sample(rows[::-1])

    def training_table(self, examples: list[Example]) -> pa.Table:
        """It ends in the weight, and who answered when."""
        kept = [each for each in examples if each.verdict.answer != NONE_OF_THESE]
        return as_training_table(self._store, self._connection, kept)

    def _is_own(self, case: CaseAnswers) -> bool:
        return case.decisions[0].model in self.history.cards or (
            case.decisions[-1].model in self.history.cards and self._came_after(case)
        )

    def _came_after(self, case: CaseAnswers) -> bool:
        """Whether it was first answered once this history had begun."""
        first = min(said.time for said in (*case.opinions.values(), case.truth) if said)
        return any(d.model in self.history.cards and d.time <= first for d in case.decisions)

    def _sample(self, rows: list[Any]) -> Sample:
        store, connection = self._store, self._connection
        lots = decisions_in_lots(store, connection, [row.serial for row in rows])
        parts = [as_table(field_columns(store, connection, some)) for some in lots]
        table = as_sheet([""] * len(rows), parts, {})
        return Sample(table, np.array([row.stake for row in rows], float))


def history_of(store: Store, connection: Connection, model: str) -> History | None:
    """A file that has just been renewed belongs to its history before it has decided anything."""
    for history in histories_of(store, connection):
        if model in {*history.cards, *(facts_of(each).get("successor") for each in history.events)}:
            return history
    return None


def _memory(events: list[Row[Any]], model: str, versions: Versions) -> Memory:
    """A renewal that was killed before its file was in place does not count.

    One that was undone counts as far as its verdicts, or the next run would only repeat it.
    """
    facts: dict[str, Any] = {}
    for event in (each for each in events if each.kind in ("renewed", "kept")):
        found = facts_of(event)
        if found["successor"] == model:
            facts = found["memory"]
        elif event.model == model and versions.was_undone(found["successor"]):
            facts = facts | {name: found["memory"][name] for name in ("verdicts", "rows", "tried")}
    return Memory(**facts)
