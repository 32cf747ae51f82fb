"""Logged decisions, found by ID and shown as a reviewer may see them."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, select

from demur.card.schema import Card
from demur.common.errors import InputError, quoted
from demur.log.class_names import ClassNames
from demur.log.ids import is_decision_id, lookup_key
from demur.log.schema import decisions
from demur.log.store import Store, in_batches, is_storable
from demur.tables.cells import cell_text
from demur.tables.table import fold

Fields = dict[str, float | str | None]


@dataclass(frozen=True)
class Case:
    """A case as a reviewer may see it. Nothing in it tells a spot check from a rejection.

    `classes` are those that it may be given, under today's names.
    """

    decision_id: str
    fields: Fields
    card: Card
    classes: list[str]


def as_case(card: Card, decision: Row[Any], names: ClassNames) -> Case:
    hidden = json.loads(decision.hidden or "{}")
    fields = {name: cell for name, cell in fields_of(card, decision).items() if name not in hidden}
    return Case(decision.decision_id, fields, card, names.offered(card))


def fields_of(card: Card, decision: Row[Any]) -> Fields:
    """Return all of a decision's logged columns, hidden ones too. None is a missing value.

    Args:
        card: that of the decision's model.
        decision: a row with the columns `inputs`, `kept` and `hidden`. A forgotten one has none.
    """
    fields = json.loads(decision.kept or "{}")
    if decision.inputs:
        cells = json.loads(decision.inputs, parse_int=float)
        fields.update(zip(card.numbers + card.categories, cells, strict=True))
    fields.update(json.loads(decision.hidden or "{}"))
    return {name: None if value == "" else value for name, value in fields.items()}


def value_of(card: Card, decision: Row[Any], column: str) -> str | None:
    """Return a decision's value in an input or kept column, as text.

    The arguments are those of `fields_of`. A missing value is "". None means that the column was
    not logged with this decision, or has been forgotten.
    """
    fields = fields_of(card, decision)
    if column in fields:
        return cell_text(fields[column])
    return next((cell_text(v) for name, v in fields.items() if fold(name) == fold(column)), None)


def column_texts(
    store: Store, connection: Connection, some: Iterable[Row[Any]], column: str
) -> list[str | None]:
    """Return `value_of` for each of these decisions."""
    return [value_of(store.card(connection, each.model), each, column) for each in some]


def find(connection: Connection, ids: Iterable[str]) -> dict[str, list[Row[Any]]]:
    """Return the decisions with each known ID, oldest first. A user's own ID can have several."""
    found = defaultdict[str, list[Row[Any]]](list)
    wanted = sorted(filter(is_storable, set(ids)))
    ours = {name: name.lower() for name in wanted if is_decision_id(name.lower())}
    for some in in_batches(list(ours)):
        keys = [lookup_key(ours[name]) for name in some]
        near = connection.execute(select(decisions).where(decisions.c.lookup_key.in_(keys)))
        by_id = {each.decision_id: each for each in sorted(near, key=lambda row: row.serial)}
        found.update((name, [by_id[ours[name]]]) for name in some if ours[name] in by_id)
    for some in in_batches([name for name in wanted if name not in found]):
        query = select(decisions).where(decisions.c.case_id.in_(some))
        for decision in sorted(connection.execute(query), key=lambda row: row.serial):
            found[decision.case_id].append(decision)
    return dict(found)


def unknown_id(store: Store, name: str) -> str:
    return f"the log {store.name} has no decision with the ID {quoted(name)}."


def find_one(store: Store, connection: Connection, name: str) -> list[Row[Any]]:
    """Return the decisions with one ID, which must be known."""
    found = find(connection, [name.strip()])
    if not found:
        raise InputError(unknown_id(store, name))
    return found[name.strip()]
