"""What reviewers were given, what they hold, and what they passed over.

A hand-out is a list of cases that went out together: a queue, or one case on the page. A case is
passed over if it is unanswered while a later case of its hand-out has been answered. That matters
because people skip the hard cases. Those after the last answer were merely not reached.
"""

import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import Connection, Row, delete, select, update

from demur.log.schema import SECONDS_A_DAY, decisions, handouts, holds, open_cases, passes
from demur.log.store import Store, next_serial
from demur.review.answers.current import UNNAMED

_REMEMBERED_SECONDS = 90 * SECONDS_A_DAY


def record_handout(
    store: Store, connection: Connection, keys: Sequence[int], reviewer: str
) -> None:
    """Record that these cases went to a reviewer in this order, and drop very old hand-outs."""
    now, first = time.time(), next_serial(connection, handouts)
    columns = {"serial": range(first, first + len(keys)), "case_key": keys}
    same = {"handout": first, "time": now, "reviewer": reviewer, "is_pending": True}
    store.insert(connection, handouts, columns, same)
    recent = select(handouts.c.serial).where(handouts.c.time > now - _REMEMBERED_SECONDS)
    oldest_kept = recent.order_by(handouts.c.serial).limit(1).scalar_subquery()
    connection.execute(delete(handouts).where(handouts.c.serial < oldest_kept))


def hold(
    store: Store,
    connection: Connection,
    serials: Sequence[int],
    reviewer: str,
    seconds: float,
    *,
    is_in_queue: bool = False,
    skipped: bool = False,
) -> None:
    """Keep open cases from the other reviewers, or if they were skipped, from this one."""
    drop_holds(store, connection, serials, reviewer)
    same = {"reviewer": reviewer, "until": time.time() + seconds}
    same |= {"is_in_queue": is_in_queue, "skipped": skipped}
    store.insert(connection, holds, {"decision": serials}, same)


def drop_holds(store: Store, connection: Connection, serials: Sequence[int], reviewer: str) -> None:
    theirs = holds.c.reviewer == reviewer, store.one_of(holds.c.decision, serials)
    connection.execute(delete(holds).where(*theirs))


def handed_out(store: Store, connection: Connection, keys: Sequence[int]) -> set[int]:
    """Return those of the cases that have been handed out to anyone."""
    query = select(handouts.c.case_key).where(store.one_of(handouts.c.case_key, keys))
    return set(connection.scalars(query))


def record_passes(
    store: Store, connection: Connection, keys: Collection[int], reviewer: str
) -> None:
    """Record that a reviewer passed these cases over, so that others get them first."""
    theirs = select(passes.c.case_key).where(
        passes.c.reviewer == reviewer, store.one_of(passes.c.case_key, list(keys))
    )
    new = sorted(set(keys).difference(connection.scalars(theirs)))
    store.insert(connection, passes, {"case_key": new}, {"reviewer": reviewer, "time": time.time()})
    serials = select(decisions.c.serial).where(store.one_of(decisions.c.case_key, new))
    still_open = update(open_cases).where(open_cases.c.decision.in_(serials))
    connection.execute(still_open.values(is_fresh=False, decoy_rank=None))


def note_answered(store: Store, connection: Connection, keys: Sequence[int], reviewer: str) -> None:
    """Record what a reviewer passed over on the way to answering these cases."""
    is_answered = store.one_of(handouts.c.case_key, keys)
    rows = connection.execute(select(handouts).where(is_answered)).all()
    connection.execute(update(handouts).where(is_answered).values(is_pending=False))
    for last in _last_rows_reached(rows, reviewer):
        is_passed = handouts.c.serial.between(last.handout, last.serial), handouts.c.is_pending
        passed = connection.scalars(select(handouts.c.case_key).where(*is_passed)).all()
        if not passed:
            continue
        connection.execute(update(handouts).where(*is_passed).values(is_pending=False))
        record_passes(store, connection, passed, reviewer or last.reviewer)
        serials = select(decisions.c.serial).where(store.one_of(decisions.c.case_key, passed))
        held = holds.c.decision.in_(serials), holds.c.reviewer == last.reviewer, holds.c.is_in_queue
        connection.execute(delete(holds).where(*held))


def _last_rows_reached(rows: Sequence[Row[Any]], reviewer: str) -> list[Row[Any]]:
    """Return the last answered row of each hand-out that some answers came from.

    An answer does not say which hand-out it came from, and a case that waits is in many. So take
    the hand-out that holds most of the answers. Among equals, take one that was not meant for
    someone else, and then the one in which they stand nearest to the top. Repeat with the rest.

    Args:
        rows: every row of `handouts` that has one of the answered cases.
    """
    by_handout = defaultdict[int, list[Row[Any]]](list)
    for row in sorted(rows, key=lambda row: row.serial):
        by_handout[row.handout].append(row)

    def fit(answered: list[Row[Any]]) -> tuple[int, bool, int]:
        last = answered[-1]
        return len(answered), last.reviewer in (reviewer, UNNAMED), last.handout - last.serial

    reached, candidates = [], list(by_handout.values())
    while candidates:
        best = max(candidates, key=fit)
        reached.append(best[-1])
        explained = {row.case_key for row in best}
        remaining = ([row for row in each if row.case_key not in explained] for each in candidates)
        candidates = [each for each in remaining if each]
    return reached
