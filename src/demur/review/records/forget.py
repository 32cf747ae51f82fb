"""Erases cases' inputs. What was decided and answered stays in the log."""

import time
from collections.abc import Sequence

from sqlalchemy import func, select, update

from demur.common.errors import InputError, Option
from demur.log.cases import find, unknown_id
from demur.log.schema import SECONDS_A_DAY, decisions, open_cases, requests, tallies
from demur.log.store import Location, Store, in_batches, opened
from demur.review.queues.reopening import update_open_cases


def forget(store: Location, ids: Sequence[str] = (), *, older_than: float | None = None) -> int:
    """Erase decisions' inputs and close their cases. Return how many had not been erased before.

    Args:
        store: a SQLite file or a PostgreSQL URL.
        ids: decision IDs or your own. Every decision of their cases is erased. If one is unknown,
            nothing is erased.
        older_than: an age in days.
    """
    names = [str(name).strip() for name in ([ids] if isinstance(ids, str) else ids)]
    if bool(names) == (older_than is not None):
        raise InputError(
            "say what to forget: give either IDs or an age, as ", Option("older_than"), "."
        )
    if older_than is not None and not 0 <= older_than < 1e6:
        raise InputError(Option("older_than"), f" must be 0 days or more, got {older_than:g}.")
    with opened(store) as log:
        serials = _named(log, names) if older_than is None else _older(log, older_than)
        for some in in_batches(serials):  # a transaction each, so that a service need not wait
            _erase(log, some)
        if not log.purge():
            raise InputError(
                "the inputs are erased from the log, but their old bytes are still on disk, since "
                "another program is reading it. Run this again when that has finished."
            )
    return len(serials)


def _named(store: Store, names: list[str]) -> list[int]:
    with store.reading() as connection:
        found = find(connection, names)
        keys = [decision.case_key for some in found.values() for decision in some]
        held = store.one_of(decisions.c.case_key, keys), decisions.c.forgotten.is_(None)
        serials = sorted(connection.scalars(select(decisions.c.serial).where(*held)))
    for name in names:
        if name not in found:
            raise InputError(f"{unknown_id(store, name)} Nothing was erased.")
    return serials


def _older(store: Store, days: float) -> list[int]:
    before = time.time() - days * SECONDS_A_DAY
    last = select(func.max(tallies.c.last_decision)).where(tallies.c.day <= before // SECONDS_A_DAY)
    query = select(decisions.c.serial).where(
        decisions.c.serial <= last.scalar_subquery(),
        decisions.c.time <= before,
        decisions.c.forgotten.is_(None),
    )
    with store.reading() as connection:
        return list(connection.scalars(query.order_by(decisions.c.serial)))


def _erase(store: Store, serials: Sequence[int]) -> None:
    erased = dict.fromkeys(["inputs", "kept", "notes", "hidden"]) | {"forgotten": time.time()}
    holds_one = select(decisions.c.serial).where(
        decisions.c.serial.between(requests.c.first_decision, requests.c.last_decision),
        decisions.c.forgotten.is_not(None),
    )
    last_request = select(func.min(requests.c.last_decision)).where(
        requests.c.last_decision >= serials[-1]
    )
    with store.writing() as connection:
        connection.execute(update(decisions).where(decisions.c.serial.in_(serials)).values(erased))
        # A case stays open if a later decision, which is not erased, has sent it to review too.
        keys = select(open_cases.c.case_key).where(open_cases.c.decision.in_(serials))
        update_open_cases(store, connection, list(connection.scalars(keys)))
        near = requests.c.last_decision.between(
            serials[0], connection.scalar(last_request) or serials[-1]
        )
        connection.execute(update(requests).where(near, holds_one.exists()).values(response=None))
