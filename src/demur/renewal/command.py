"""`demur.renew`: one run reads the log, decides, carries that out, and says what it did."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from demur.card.interfaces import check_takes_tables
from demur.common.errors import InputError, Option, needs_extra
from demur.common.files import FilePath, check_output, open_input
from demur.log.store import Store
from demur.policy.cost import check_share
from demur.policy.promises import Promises
from demur.policy.tied import check_switchable
from demur.renewal.reading import read_log, unrecorded_swaps
from demur.renewal.result import Renewal, Step
from demur.renewal.versions import Versions
from demur.review.account.results import STATUSES
from demur.runtime.runner import Runner
from demur.tables.sources import Data, is_path

with needs_extra("export"):
    from demur.renewal.carrying_out import carry_out, changes_for, record_swaps
    from demur.renewal.deciding import decide
    from demur.renewal.situation import Situation
    from demur.renewal.wording import alarm_step, report


def renew(
    model: FilePath,
    log: FilePath | None = None,
    *,
    history: Data | Sequence[Data] | None = None,
    max_error: float | None = None,
    output: FilePath | None = None,
    dry_run: bool = False,
    undo: bool = False,
) -> Renewal:
    """Bring a model file up to date with the verdicts in its log, as far as they support it.

    Args:
        model: the file, which is replaced. Its earlier versions are kept in a folder beside it.
        log: a SQLite file or a PostgreSQL URL.
        history: the table that the model was trained on, or a list of tables. With it, a new model
            is trained on history and verdicts, and promoted if it is better.
        max_error: the target for the error among accepted rows. The default is the card's.
        output: write any successor here for approval, and leave `model` as it is.
        dry_run: only say what would be done.
        undo: go back to the file before the last renewal.
    """
    if not is_path(model):
        raise InputError(f"renew replaces a file, so it needs a path, got {type(model).__name__}.")
    versions = Versions(model)
    if undo:
        if dry_run or any(option is not None for option in (history, max_error, output)):
            raise InputError(Option("undo"), " takes no other option than ", Option("log"), ".")
        return _undo(versions, log)
    if log is None:
        raise InputError("renew needs ", Option("log"), ", or else ", Option("undo"), ".")
    if max_error is not None:
        check_share("max_error", max_error)
    tables = _tables(history)
    if output is not None:
        check_output(output, [model, log, *filter(is_path, tables)])
    with Store(log, read_only=dry_run) as store, nullcontext() if dry_run else versions.locked():
        live = Runner.open(model)
        _check_renewable(live, tables)
        if output is None and not dry_run:
            versions.check_replaceable()
        reading = read_log(store, live, versions, to_train=bool(tables))
        if reading is None:
            return _nothing_logged(live, store, max_error)
        situation = Situation(reading, live, versions, tables, max_error)
        return _renew(situation, store, versions, output, dry_run=dry_run)


def _renew(
    situation: Situation, store: Store, versions: Versions, output: FilePath | None, dry_run: bool
) -> Renewal:
    decision = decide(situation)
    changes = changes_for(decision, situation)
    renewal = report(decision, changes, situation, str(versions.path))
    steps, is_replaced = list(renewal.steps), False
    if dry_run:
        steps.append(_replacing(False, "This is a dry run, so nothing was written."))
    else:
        is_noteworthy = changes.successor or decision.contest
        told = [step.words for step in steps if step.name in ("challenger", "steer", "certify")]
        note = " ".join(told) if is_noteworthy else ""
        kept = carry_out(decision, changes, situation, note, store, versions, output)
        if changes.successor and store.location.path:
            versions.note_log(store.location.path)
        if changes.successor and output is not None:
            words = (
                f"Wrote {renewal.successor} to {output}. To approve it, move it to {versions.path}."
            )
            steps.append(_replacing(False, words))
        elif changes.successor:
            words = f"{versions.path} is now {renewal.successor}. The file before is {kept}."
            steps, is_replaced = [*steps, _replacing(True, words)], True
    status = renewal.status
    if situation.broken:
        steps.append(alarm_step(decision, is_replaced=is_replaced))
        if output is not None:  # the refuted file is still deciding
            status = STATUSES["broken"]
    return renewal.model_copy(update={"steps": steps, "changed": is_replaced, "status": status})


def _replacing(done: bool, words: str) -> Step:
    return Step(name="replace", done=done, words=words)


def _tables(history: Data | Sequence[Data] | None) -> list[Data]:
    """Return the history as a list of tables. A list of dicts is one table."""
    if history is None:
        return []
    is_many = isinstance(history, list | tuple) and not (history and isinstance(history[0], dict))
    tables: list[Data] = list(history) if is_many else [history]
    for table in tables:
        if is_path(table) and not Path(table).is_dir():
            open_input(table).close()  # now, and not on the day that a challenger is due
    return tables


def _check_renewable(live: Runner, tables: list[Data]) -> None:
    card = live.card
    check_switchable(card, "renewing moves the threshold")
    check_takes_tables(card, "renewing")
    if tables and card.training is None:
        raise InputError(
            Option("history"), " needs a model that demur trained, and this one is wrapped."
        )


def _nothing_logged(live: Runner, store: Store, max_error: float | None) -> Renewal:
    promises = Promises.of(live.card)
    words = f"The log {store.name} has no decision of this model yet."
    return Renewal(
        model=live.content_hash,
        action="wait",
        state="not known",
        status=STATUSES["not known"] if max_error or promises.concern_errors else 0,
        max_error=max_error or promises.max_error,
        guaranteed=promises.guarantee is not None,
        steps=[Step(name="verdicts", done=False, words=words)],
    )


def _undo(versions: Versions, log: FilePath | None) -> Renewal:
    """Without a log, the next run puts the undo on record."""
    log = versions.noted_log() if log is None else log
    with nullcontext() if log is None else Store(log) as store, versions.locked():
        live = Runner.open(versions.path)
        versions.check_replaceable()
        _record_place(store, live, versions)
        restored = versions.go_back(live)
        _record_place(store, restored, versions)
    return Renewal(
        model=live.content_hash,
        action="undo",
        successor=restored.content_hash,
        changed=True,
        guaranteed=restored.card.guarantee is not None,
        steps=[_replacing(True, f"{versions.path} is {restored.content_hash} again.")],
    )


def _record_place(store: Store | None, live: Runner, versions: Versions) -> None:
    if store is not None:
        with store.writing() as connection:
            record_swaps(
                connection, unrecorded_swaps(connection, live.content_hash, versions), live
            )
