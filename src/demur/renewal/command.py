"""`demur.renew`: one run, from the log to the file and back onto the record."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict

from demur.common.errors import InputError, Option, needs_extra
from demur.common.files import FilePath, open_input
from demur.log.events import ENDINGS, Kind, add_event, facts_of
from demur.log.store import Store
from demur.policy.cost import check_share, why_tied
from demur.renewal.evidence import Evidence, history_of
from demur.renewal.result import Renewal, Step
from demur.renewal.versions import Versions
from demur.review.monitoring.histories import History
from demur.runtime.runner import Runner
from demur.tables.sources import Data, is_path

with needs_extra("export"):
    from demur.renewal.planning import Plan, Planner


def renew(
    model: FilePath,
    log: FilePath | None = None,
    *,
    history: Data | Sequence[Data] | None = None,
    max_error: float | None = None,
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
        dry_run: only say what would be done.
        undo: go back to the file before the last renewal.
    """
    if not is_path(model):
        raise InputError(f"renew replaces a file, so it needs a path, got {type(model).__name__}.")
    if undo and (history is not None or max_error is not None or dry_run):
        raise InputError(Option("undo"), " takes no other option than ", Option("log"), ".")
    if not undo and log is None:
        raise InputError("renew needs ", Option("log"), ", or else ", Option("undo"), ".")
    if max_error is not None:
        check_share("max_error", max_error)
    versions = Versions(model)
    with (
        nullcontext() if log is None else Store(log, read_only=dry_run) as store,
        nullcontext() if dry_run else versions.locked(),
    ):
        live = Runner.open(model)
        if undo or store is None:
            return _undone(versions, live, store)
        return _renewed(versions, live, store, _tables(history), max_error, dry_run)


def _tables(history: Data | Sequence[Data] | None) -> list[Data]:
    is_many = isinstance(history, list | tuple) and not any(
        isinstance(x, dict) for x in history[:1]
    )
    tables: list = [] if history is None else list(history) if is_many else [history]
    for table in tables:
        if is_path(table) and not os.path.isdir(table):  # noqa: PTH112
            open_input(table).close()  # now, and not on the day that a challenger is due
    return tables


def _renewed(
    versions: Versions,
    live: Runner,
    store: Store,
    tables: list[Data],
    max_error: float | None,
    dry_run: bool,
) -> Renewal:
    _check_renewable(live, tables)
    with store.reading() as connection:
        history = history_of(store, connection, live.content_hash)
        if history is None:
            words = f"The log {store.name} has no decision of this model yet."
            return Renewal(
                model=live.content_hash, steps=[Step(name="verdicts", done=False, words=words)]
            )
        evidence = Evidence(store, connection, history, live, versions)
        plan = Planner(evidence, live, max_error).plan(tables)
    if dry_run:
        plan.say("replace", False, "This is a dry run, so nothing was written.")
    else:
        _record_undoing(store, history, live, versions)
        _carry_out(plan, store, history, live, versions, is_news=plan.memory != evidence.memory)
    return Renewal(
        model=live.content_hash,
        successor=plan.successor.content_hash if plan.successor else None,
        changed=bool(plan.successor) and not dry_run,
        steps=plan.steps,
        **plan.figures,
    )


def _check_renewable(live: Runner, tables: list[Data]) -> None:
    card = live.card
    if card.cost_is_fixed:
        raise InputError(f"renewing moves the threshold, but {why_tied(card)}")
    if card.interface == "tensor":
        raise InputError("renewing needs the logged inputs, and tensors are not logged.")
    if tables and card.training is None:
        raise InputError(
            Option("history"), " needs a model that demur trained, and this one is wrapped."
        )


def _carry_out(
    plan: Plan, store: Store, history: History, live: Runner, versions: Versions, *, is_news: bool
) -> None:
    """The record comes before the file, so that a successor never decides outside its history."""
    model, promise = live.content_hash, plan.figures["max_error"]
    alarms = [each.kind for each in history.events if each.kind in ("alarm", *ENDINGS)]
    note = " ".join(step.words for step in plan.steps if step.name in ("challenger", "steer"))
    kept = plan.successor and versions.keep(live)
    with store.writing() as connection:
        if plan.is_alarmed and alarms[-1:] != ["alarm"]:
            add_event(connection, model, "alarm", promise=promise)
        if is_news:
            successor = (plan.successor or live).content_hash
            kind: Kind = "renewed" if plan.successor else "kept"
            add_event(
                connection, model, kind, note, successor=successor, memory=asdict(plan.memory)
            )
    if plan.successor:
        versions.install(plan.successor)
        plan.say(
            "replace",
            True,
            f"{versions.path} is now {plan.successor.content_hash}. The file before is {kept}.",
        )
    if plan.ends_alarm:
        with store.writing() as connection:
            add_event(connection, model, "answered", promise=promise)
        plan.say("alarm", True, "The alarm has ended. Later decisions are tested afresh.")
    elif plan.is_alarmed:
        plan.say("alarm", False, "The alarm goes on, since this renewal does not answer it.")


def _undone(versions: Versions, live: Runner, store: Store | None) -> Renewal:
    restored = versions.go_back(live)
    if store:
        with store.reading() as connection:
            history = history_of(store, connection, restored.content_hash)
        if history:
            _record_undoing(store, history, restored, versions)
    words = f"{versions.path} is {restored.content_hash} again."
    steps = [Step(name="replace", done=True, words=words)]
    return Renewal(
        model=live.content_hash, successor=restored.content_hash, changed=True, steps=steps
    )


def _record_undoing(store: Store, history: History, live: Runner, versions: Versions) -> None:
    """An undo without the log is put on record by the next run."""
    swaps = [each for each in history.events if each.kind in ("renewed", "undone")]
    last = facts_of(swaps[-1])["successor"] if swaps else live.content_hash
    if last != live.content_hash and versions.was_undone(last):
        with store.writing() as connection:
            add_event(connection, last, "undone", successor=live.content_hash)
