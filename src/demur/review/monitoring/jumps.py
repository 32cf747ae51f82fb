"""Whether a model's latest cases are rejected far more or less often, or hold many new words."""

import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, false, select

from demur.columns.kinds import columns_of
from demur.log.schema import decisions
from demur.review.monitoring.histories import History
from demur.review.monitoring.results import Jump

_N_LATEST, _N_EARLIER, _MIN_ROWS = 500, 3000, 50
_MIN_JUMP = 0.1
_SIGMAS = 4


def find_jumps(connection: Connection, history: History) -> list[Jump]:
    """Return the rates that jumped in the latest cases, against earlier runs or validation."""
    query = select(*decisions.c["serial", "run", "model", "rejected", "by_file_policy", "inputs"])
    query = query.where(decisions.c.model.in_(history.cards), decisions.c.is_repeat == false())

    def before(serial: int, n_rows: int) -> list[Row[Any]]:
        within = decisions.c.serial.between(
            max(history.serials[0], serial - 20 * n_rows), serial - 1
        )
        return list(
            connection.execute(
                query.where(within).order_by(decisions.c.serial.desc()).limit(n_rows)
            )
        )

    latest = before(history.serials.stop, _N_LATEST)
    if len(last_run := [row for row in latest if row.run == latest[0].run]) >= _MIN_ROWS:
        latest = last_run
    if len(latest) < _MIN_ROWS:
        return []
    earlier = before(latest[-1].run, _N_EARLIER)
    found = [_reject_rate(history, earlier, latest)]
    for at, column in enumerate(columns_of(history.card)):
        if column.is_prose:
            old, new = (_words(history, rows, at, column.name) for rows in (earlier, latest))
            known = set().union(*old[::2])
            shares = ([len(w - known) / len(w) for w in texts] for texts in (old[1::2], new))
            jump = _jump("unknown words", column.name, *shares)
            found.append(jump if jump and jump.now > jump.before else None)
    return [jump for jump in found if jump]


def _reject_rate(history: History, earlier: list[Row[Any]], latest: list[Row[Any]]) -> Jump | None:
    """Only under one policy, since another cost or a renewal is meant to move it."""

    def flags(rows: list[Row[Any]]) -> list[float]:
        return [row.rejected for row in rows if row.by_file_policy and row.model == history.model]

    card, old = history.card, flags(earlier)
    is_as_validated = not (
        card.has_rules or card.class_costs or card.recalibration or card.stake_column
    )
    if len(old) < _MIN_ROWS and card.validation and is_as_validated:
        for outcome in (each for each in card.validation.costs if each.cost == card.cost):
            old = (
                np.arange(card.validation.rows) < outcome.reject_rate * card.validation.rows
            ).tolist()
    return _jump("reject rate", None, old, flags(latest))


def _words(history: History, rows: list[Row[Any]], at: int, name: str) -> list[set[str]]:
    alike = {
        m for m, c in history.cards.items() if (c.numbers + c.categories)[at : at + 1] == [name]
    }
    texts = (json.loads(row.inputs)[at] for row in rows if row.inputs and row.model in alike)
    return [words for text in texts if (words := set(re.findall(r"[^\W\d]+", text.casefold())))]


def _jump(what: Any, column: str | None, old: Sequence[float], new: Sequence[float]) -> Jump | None:
    if min(len(old), len(new)) < _MIN_ROWS:
        return None
    before, now = float(np.mean(old)), float(np.mean(new))
    noise = np.sqrt(np.var(old) / len(old) + np.var(new) / len(new))
    if abs(now - before) < max(_MIN_JUMP, _SIGMAS * noise):
        return None
    return Jump(what=what, column=column, before=round(before, 4), now=round(now, 4))
