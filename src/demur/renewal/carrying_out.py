"""Carries out a decision: writes the files, and puts on record only what has happened."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, insert, select

from demur.common.files import FilePath
from demur.export.graph.saving import with_card
from demur.log.events import Event, add_event
from demur.log.schema import models
from demur.log.store import Store
from demur.renewal.challenger import Compared, SuspectAnswers
from demur.renewal.deciding import Decision
from demur.renewal.memory import Memory, Trial
from demur.renewal.situation import Proposal, Situation
from demur.renewal.versions import Versions
from demur.review.account.record import AlarmChange, alarm_of, is_sounding_on_record, record_changes
from demur.runtime.runner import Runner


@dataclass(frozen=True)
class Changes:
    """The files that a decision calls for, and what the next run is to remember."""

    successor: Runner | None
    trial_files: list[Runner]
    memory: Memory


def changes_for(decision: Decision, situation: Situation) -> Changes:
    """Build the files in memory."""
    reading, memory = situation.reading, situation.reading.memory
    if isinstance(decision.contest, Compared | SuspectAnswers):
        memory = memory.replace(tried=reading.n_verdicts)
    if decision.reason == "challenger won":
        memory = memory.replace(trained_until=reading.last_decision)
    if decision.reason == "trial passed":
        passed = next(
            each.trial for each in situation.tested if each.proposal is decision.successor
        )
        until = passed.after if passed.kind == "challenger" else memory.trained_until
        memory = memory.replace(trained_until=until, n_trials=0)
    if decision.reason == "little would change":
        memory = memory.replace(target_is_held=situation.steered.is_attainable)
    if proposal := decision.successor:
        memory = memory.replace(
            verdicts=reading.n_verdicts,
            rows=reading.n_rows,
            target=situation.aim.max_error,
            target_is_held=proposal.is_attainable,
            recalibration=proposal.fitted if decision.action == "promote" else memory.recalibration,
        )
    trials, files = list(decision.waiting), []
    for kind, fixed in decision.new_trials.items():
        number = memory.next_trial
        files.append(_file_for(fixed, situation.live))
        file, after = files[-1].content_hash, reading.last_decision
        trials.append(Trial(kind=kind, file=file, after=after, number=number))
        memory = memory.replace(n_trials=number)
    successor = _file_for(proposal, situation.live) if proposal else None
    return Changes(successor, files, memory.replace(trials=trials))


def _file_for(proposal: Proposal, live: Runner) -> Runner:
    card = proposal.policy.to_card().as_child_of(live.card, live.content_hash)
    return with_card(proposal.model, card)


def carry_out(
    decision: Decision,
    changes: Changes,
    situation: Situation,
    note: str,
    store: Store,
    versions: Versions,
    output: FilePath | None,
) -> Path | None:
    """Return where the live file is kept, if it has a successor.

    A successor is announced before its file is in place, and recorded as a renewal only after. So
    it never decides outside its history, and a failure leaves no renewal on record.
    """
    live, successor, reading = situation.live, changes.successor, situation.reading
    facts: dict[str, Any] = {
        "successor": (successor or live).content_hash,
        "memory": changes.memory.model_dump(),
        "is_afresh": decision.ends_alarm or decision.action == "promote",
    }
    for file in changes.trial_files:
        versions.keep_trial(file)
    kept = versions.keep(live) if successor else None
    files = reading.contents.files
    unrecorded_alarms = [
        each for each in situation.broken if not is_sounding_on_record(files, each)
    ]
    with store.writing() as connection:
        _store_card(connection, live)
        record_swaps(connection, reading.unrecorded, live)
        record_changes(connection, [alarm_of(account) for account in unrecorded_alarms])
        if successor and not _is_announced(files.events, facts):
            is_news = output is not None
            add_event(connection, live.content_hash, "prepared", note, is_news=is_news, **facts)
        elif not successor and changes.memory != reading.memory:
            add_event(connection, live.content_hash, "kept", note, **facts)
    trials = changes.memory.trials
    if successor and output is not None:
        versions.write(Path(output), successor)
        trials = trials + reading.memory.trials  # the live file's, in case nobody approves
    elif successor:
        versions.install(successor, live)
        with store.writing() as connection:
            add_event(connection, live.content_hash, "renewed", note, **facts)
            _store_card(connection, successor)
            if decision.ends_alarm:
                record_changes(connection, [AlarmChange(a, "answered") for a in situation.broken])
    versions.drop_trials(but=[trial.file for trial in trials])
    return kept


def record_swaps(connection: Connection, swaps: Sequence[Event], live: Runner) -> None:
    """Record how the live file came to be in place."""
    for swap in swaps:
        add_event(connection, swap.model, swap.kind, swap.note, **swap.facts)
        _store_card(connection, live)


def _is_announced(events: Sequence[Event], facts: dict[str, Any]) -> bool:
    """Whether the last run prepared the very same successor, which still waits for approval."""
    return (
        bool(events) and events[-1].kind == "prepared" and facts.items() <= events[-1].facts.items()
    )


def _store_card(connection: Connection, model: Runner) -> None:
    """The monitor must know a file's promises before it has decided anything."""
    if (
        connection.scalar(select(models.c.model).where(models.c.model == model.content_hash))
        is None
    ):
        row = {"model": model.content_hash, "card": model.card.model_dump_json()}
        connection.execute(insert(models).values(row))
