"""Keeps the log's record of alarms in step with the account."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from demur.log.events import ALARM_KINDS, Kind, add_event, facts_about
from demur.review.account.files import Files
from demur.review.account.results import Account
from demur.review.account.wording import breach_in_words


@dataclass(frozen=True)
class AlarmChange:
    """Something that has happened to the alarm of one account, and is not yet on record."""

    account: Account
    kind: Kind
    note: str = ""


def alarm_changes(files: Files, accounts: Sequence[Account]) -> list[AlarmChange]:
    """Return the alarms that have begun, and those that have ended, since the last look."""
    changes = []
    for account in accounts:
        is_broken = account.state == "broken"
        if not is_sounding_on_record(files, account):
            if is_broken and account.is_deciding:
                changes.append(alarm_of(account))
        elif not account.is_deciding:
            changes.append(AlarmChange(account, "retired"))
        elif not is_broken:
            changes.append(AlarmChange(account, "corrected"))
    return changes


def alarm_of(account: Account) -> AlarmChange:
    """Return the beginning of an alarm, with what broke, so that the record still says so later."""
    return AlarmChange(account, "alarm", breach_in_words(account.breach) if account.breach else "")


def is_sounding_on_record(files: Files, account: Account) -> bool:
    """Whether an alarm is the last that the record says. An acknowledgement ends all of them."""
    last = None
    for event in files.events_of(files.twins(account.file)):
        is_own = account.promise and event.model == account.file and event.is_about(account.promise)
        if event.kind == "acknowledged" or (is_own and event.kind in ALARM_KINDS):
            last = event.kind
    return last == "alarm"


def record_changes(connection: Connection, changes: Sequence[AlarmChange]) -> None:
    for change in changes:
        assert change.account.promise  # only a promise has an alarm
        facts = facts_about(change.account.promise)
        add_event(connection, change.account.file, change.kind, change.note, **facts)
