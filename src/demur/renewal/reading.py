"""Reads what one run of `renew` needs from the log, at one moment."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sqlalchemy import Connection, Row, false, select

from demur.card.schema import Card
from demur.log.events import Event, new_event, read_events
from demur.log.schema import decisions
from demur.log.store import Store, next_serial
from demur.policy.promises import Promises
from demur.renewal.memory import Memory, Trial, recall
from demur.renewal.rows import LoggedRows, RowReader
from demur.renewal.versions import Versions
from demur.review.account.contents import LogContents, read_contents
from demur.review.account.sample import Example, read_sample
from demur.review.answers.current import DECISION_COLUMNS, CaseAnswers
from demur.review.records.export import has_class, labelled_parts
from demur.review.records.sheets import as_sheet
from demur.runtime.runner import Runner

_MAX_EXAMPLES = 20_000
_LATEST_ROWS, _MAX_LATEST_ROWS = 1500, 10_000
_MIN_CLASS_ROWS = 5


@dataclass(frozen=True)
class TrialCases:
    """The cases since a trial began. Nothing is known of `n_unlisted` more accepted ones."""

    trial: Trial
    rows: LoggedRows
    n_unlisted: int


@dataclass(frozen=True)
class TrainingVerdicts:
    """All verdicts that a challenger may learn from, with their weights."""

    table: pa.Table
    weights: NDArray[np.float64]


@dataclass(frozen=True)
class Reading:
    """The log, as far as it concerns one live file.

    Attributes:
        related_files: the hashes of that file, of its twins and of the other files of its history.
        unrecorded: what has happened to the file on disk without the log being told.
        n_verdicts, n_rows: how many its history has.
        rows: the latest cases, and those in the sample, that its model was not trained on.
        training_verdicts: None unless they were asked for.
    """

    contents: LogContents
    related_files: list[str]
    unrecorded: list[Event]
    memory: Memory
    last_decision: int
    n_verdicts: int
    n_rows: int
    rows: LoggedRows
    trial_cases: list[TrialCases]
    training_verdicts: TrainingVerdicts | None

    @property
    def n_new(self) -> int:
        """The verdicts since the last renewal."""
        return max(self.n_verdicts - self.memory.verdicts, 0)


def read_log(store: Store, live: Runner, versions: Versions, *, to_train: bool) -> Reading | None:
    """Return None if neither this file nor one of its history has decided anything."""
    with store.reading() as connection:
        file, card = live.content_hash, live.card
        unrecorded = unrecorded_swaps(connection, file, versions)
        contents = read_contents(store, connection, cards={file: card}, events=unrecorded)
        files, verdicts = contents.files, contents.verdicts
        history = next(group for group in files.histories() if file in group)
        if not (tallies := files.tallies(history)):
            return None
        memory, own = recall(files, file), set(history)
        n_rows = sum(tally.decisions for tally in tallies)
        sample = [
            each
            for each in read_sample(store, connection, contents)
            if files.cards[each.decision.model].target == card.target
            and each.decision.reason != "unreadable"
        ]
        unseen = [e for e in sample if _is_unseen(e, verdicts.cases, own, memory.trained_until)]
        known = [each for each in unseen if each.verdict or each.is_passed_over]
        reader = RowReader(
            store, connection, verdicts, Promises.of(card).without_guarantee().aim.by
        )
        return Reading(
            contents=contents,
            related_files=history,
            unrecorded=unrecorded,
            memory=memory,
            last_decision=next_serial(connection, decisions) - 1,
            n_verdicts=sum(_is_new_to(verdicts.cases[key], own) for key in verdicts.settled),
            n_rows=n_rows,
            rows=reader.read(known[-_MAX_EXAMPLES:], _latest(connection, history, memory, n_rows)),
            trial_cases=[
                _trial_cases(reader, trial, unseen) for trial in _trials(memory, file, versions)
            ],
            training_verdicts=_training_verdicts(store, connection, sample, card)
            if to_train
            else None,
        )


def unrecorded_swaps(connection: Connection, live: str, versions: Versions) -> list[Event]:
    """Return the events that explain how this file came to be in place, if the log lacks them.

    It may have been approved by hand, or put in place by a run that was killed or by an undo.
    """
    events = read_events(connection)
    swaps = [event for event in events if event.kind in ("renewed", "undone")]
    prepared = [event for event in events if event.kind == "prepared" and event.successor == live]
    if prepared and not any(s.successor == live and s.serial > prepared[-1].serial for s in swaps):
        event = prepared[-1]
        return [new_event(connection, event.model, "renewed", event.note, **event.facts)]
    ours = [event for event in swaps if live in (event.model, event.successor)]
    if ours and ours[-1].model == live and versions.was_undone(str(ours[-1].successor)):
        return [new_event(connection, str(ours[-1].successor), "undone", successor=live)]
    return []


def _is_new_to(case: CaseAnswers, history: set[str]) -> bool:
    """Whether this history decided a case before anyone answered it.

    A case that was answered under another model may have gone into this one's training by hand.
    """
    if case.decisions[0].model in history:
        return True
    answered = min(given.time for given in (*case.opinions.values(), case.truth) if given)
    return any(each.model in history and each.time <= answered for each in case.decisions)


def _is_unseen(
    example: Example, cases: dict[int, CaseAnswers], history: set[str], trained_until: int
) -> bool:
    case = cases.get(example.decision.case_key)
    if case is None:
        return example.decision.model in history and example.decision.serial > trained_until
    return _is_new_to(case, history) and case.decisions[0].serial > trained_until


def _latest(
    connection: Connection, history: list[str], memory: Memory, n_rows: int
) -> list[Row[Any]]:
    """Return the latest decisions, or as many as are new, of cases that were not trained on."""
    query = select(*DECISION_COLUMNS).where(
        decisions.c.model.in_(history),
        decisions.c.serial > memory.trained_until,
        decisions.c.is_repeat == false(),
        decisions.c.forgotten.is_(None),
        decisions.c.reason != "unreadable",
    )
    n_new = n_rows - memory.rows if memory.rows else 0
    n_wanted = min(max(n_new, _LATEST_ROWS), _MAX_LATEST_ROWS)
    return list(connection.execute(query.order_by(decisions.c.serial.desc()).limit(n_wanted)))


def _trials(memory: Memory, live: str, versions: Versions) -> list[Trial]:
    """A file that `renew` has never seen is its own first trial, since it was fixed beforehand."""
    if not (memory.n_trials or memory.verdicts):
        return [Trial(kind="threshold", file=live, after=0, number=1)]
    return [trial for trial in memory.trials if versions.has_trial(trial.file)]


def _trial_cases(reader: RowReader, trial: Trial, unseen: list[Example]) -> TrialCases:
    """Return the fair batches since a trial began. An open rejection is in them, as missing."""
    cases = reader.verdicts.cases
    examples = [
        each
        for each in unseen
        if each.batch.is_fair
        and (each.is_fair or each.decision.rejected)
        and _first_serial(each, cases) > trial.after
    ][: 2 * _MAX_EXAMPLES]
    batches = {each.batch.first_run: each.batch for each in examples}
    return TrialCases(
        trial, reader.read(examples), sum(b.n_unrepresented for b in batches.values())
    )


def _first_serial(example: Example, cases: dict[int, CaseAnswers]) -> int:
    case = cases.get(example.decision.case_key)
    return (case.decisions[0] if case else example.decision).serial


def _training_verdicts(
    store: Store, connection: Connection, sample: list[Example], card: Card
) -> TrainingVerdicts | None:
    """A new class counts once it has a few verdicts."""
    answered = [(each, each.verdict.answer) for each in sample if each.verdict and has_class(each)]
    counts = Counter(answer for _, answer in answered)
    examples = [
        e for e, name in answered if name in card.classes or counts[name] >= _MIN_CLASS_ROWS
    ]
    if not examples:
        return None
    table = as_sheet([""] * len(examples), labelled_parts(store, connection, examples), {})
    return TrainingVerdicts(table.remove_column(0), np.array([each.weight for each in examples]))
