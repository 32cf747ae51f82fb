"""Gives each column of a table its role, by asking the kinds in turn."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from demur.card.columns import Kind
from demur.card.schema import Card
from demur.columns.dates.calendars import CLOCK
from demur.common.errors import InputError, Option, listed, quoted
from demur.policy.rules import scored_card
from demur.runtime.scored import find_scored
from demur.tables.table import Table, find_columns, fold
from demur.tables.weights import UNREPRESENTED
from demur.train._kinds import RECOGNISERS, category, date
from demur.train._kinds.base import Evidence, Role, left_out, warn
from demur.train.options import ROLES, Options

_INDEX_NAME = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__")  # as pandas saves one
_STATE_A_ROLE = Option("numeric"), ", ", Option("categorical"), ", ", Option("text"), " or "
_OVERRULE = " ", *_STATE_A_ROLE, Option("date"), " keeps a column."


@dataclass(frozen=True)
class Roles:
    """Column names without their outer spaces. `left_out` says why each other one is unused."""

    numbers: list[str] = field(default_factory=list)
    categories: list[str] = field(default_factory=list)
    kinds: dict[str, Kind] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)

    def add(self, name: str, role: Role) -> None:
        if role.input is None:
            self.left_out[name] = role.why_not
            return
        getattr(self, role.input).append(name)
        if role.kind:
            self.kinds[name] = role.kind


def assign_roles(table: Table, options: Options) -> Roles:
    at_target = table.find(str(options.target))
    names = [name.strip() for name in table.names]
    stated = _stated(table, at_target, {role: getattr(options, role) for role in ROLES})
    earlier = _earlier_roles(table, options.earlier) if options.earlier else None
    reserved = _reserved(table, options)

    roles, inferred = Roles(), dict[Role, list[str]]()
    for at, name in enumerate(names):
        if at == at_target:
            continue
        column = Evidence(table, at, stated.get(at), options.day_first, not options.numeric_only)
        if not name:
            roles.add(f"column {at + 1}", left_out("has no name"))
        elif column.stated == "ignore":
            roles.add(name, left_out("ignored"))
        elif not column.stated and earlier is not None:
            why_not = reserved.get(at, "not in the earlier model")
            name, role = earlier.get(at, (name, left_out(why_not)))
            roles.add(name, readable := _readable(role, column, options))
            if role.input and not readable.input:
                inferred.setdefault(readable, []).append(name)
        elif not column.stated and at in reserved:
            roles.add(name, _reserved_role(column, reserved[at], options))
        else:
            roles.add(name, role := _recognised(column, options))
            if not role.input:
                inferred.setdefault(role, []).append(name)
    find_columns(roles.numbers + roles.categories, table.names, table.origin)  # none is there twice
    if not roles.numbers and not roles.categories:
        reasons = "; ".join(f"{quoted(n)}: {why}" for n, why in list(roles.left_out.items())[:8])
        problem = f"{table.origin} has no usable column to learn from"
        advice = next((role.advice for role in inferred if role.advice), _OVERRULE)
        raise InputError(problem, *((f" ({reasons}).", *advice) if reasons else "."))
    for role, these in inferred.items():
        warn(f"Left out: {listed(these)} ({role.why_not}).", *(role.advice or _OVERRULE))
    return roles


def _recognised(column: Evidence, options: Options) -> Role:
    column.table.check_column(column.at)
    if not column.stated and _INDEX_NAME.fullmatch(column.name):
        return left_out("a row number")
    is_declared = column.table.names[column.at] in column.table.categorical
    if not column.stated and is_declared and not column.is_constant:
        return Role("categories")
    role = next(role for recognise in RECOGNISERS if (role := recognise(column)))
    return _readable(role, column, options)


def _readable(role: Role, column: Evidence, options: Options) -> Role:
    """Where the model cannot read a kind, cells that recur are still categories."""
    name = role.kind.name if role.kind else None
    if options.numeric_only and name is not None:
        why_not = f"a numeric-only model cannot read a {name}"
    elif options.preset == "paper" and name == "text":
        why_not = "the paper's network cannot read text"
    else:
        return role
    # Later rows bring new dates, unless those are times of day.
    is_dated = name == "date" and role.kind is not None and role.kind.spelling != CLOCK
    recur = not column.stated and not is_dated and category.recognise(column).input
    return Role("categories") if recur else left_out(why_not)


def _stated(table: Table, at_target: int, columns: Mapping[str, Sequence[str]]) -> dict[int, str]:
    stated: dict[int, str] = {}
    for role, names in columns.items():
        for name in names:
            at = table.find(name)
            if at == at_target or stated.setdefault(at, role) != role:
                other = "the target" if at == at_target else Option(stated[at])
                both = f"a column has one role, but {quoted(name)} is both "
                raise InputError(both, other, " and ", Option(role), ".")
    return stated


def _reserved(table: Table, options: Options) -> dict[int, str]:
    """The columns that have another job, and so are no inputs unless they are given a role too."""
    names = [name.strip() for name in table.names]
    added = {name for scored in find_scored(names) for name in scored}
    if "decision_id" in names:  # answers from a decision log
        own = "weight", "answered_by", "answered_at"
        added |= {"decision_id", UNREPRESENTED}
        added |= {*(f"demur_{n}" if f"demur_{n}" in names else n for n in own)}
    reserved = {at: "added by demur" for at, name in enumerate(names) if name in added}
    for job in "group", "time", "weight":
        name = getattr(options, job)
        if name is not None and (job != "weight" or fold(name) in map(fold, names)):
            if table.find(name) == table.find(str(options.target)):
                raise InputError(
                    f"a column has one role, but {quoted(name)} is both the target and the {job}."
                )
            reserved[table.find(name)] = f"the {job}"
    return reserved


def _reserved_role(column: Evidence, job: str, options: Options) -> Role:
    """Leave out a column that has another job, unless it is the date that orders the rows."""
    role = date.recognise(column) if job == "the time" and not options.numeric_only else None
    return role if role and role.input else left_out(job)


def _earlier_roles(table: Table, card: Card) -> dict[int, tuple[str, Role]]:
    card = scored_card(card)
    roles = dict.fromkeys(card.numbers, Role("numbers"))
    roles |= {name: Role("categories", card.kinds.get(name)) for name in card.categories}
    positions = find_columns(list(roles), table.names, table.origin)
    return dict(zip(positions, roles.items(), strict=True))
