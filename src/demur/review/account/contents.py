"""Reads all that the account needs from a log, at one moment."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, false, func, select

from demur.card.schema import Card
from demur.log.cases import column_texts
from demur.log.class_names import ClassNames
from demur.log.events import Event, read_events
from demur.log.schema import SECONDS_A_DAY, decisions, models, passes, tallies
from demur.log.store import Store
from demur.policy.promises import Promises
from demur.review.account.cases import Cases, case_type, column_field, set_batches
from demur.review.account.files import Files
from demur.review.account.likelihood import ReviewerErrors, errors_on_checks, log_ratios
from demur.review.answers.verdicts import Verdicts

_IS_ACCEPTED = decisions.c.rejected == false(), decisions.c.is_repeat == false()
_ALIKE = decisions.c["model", "run", "best_guess", "by_file_policy", "chance"]
_OWN = decisions.c["serial", "time", "case_key", "case_id", "stake", "spot_check"]
_CELLS = decisions.c["inputs", "kept", "hidden"]


@dataclass(frozen=True)
class LogContents:
    """`cases` are the accepted cases of all files. `errors` are the reviewers' on spot checks."""

    files: Files
    verdicts: Verdicts
    errors: ReviewerErrors
    cases: Cases
    _positions: Mapping[str, list[int]]

    def cases_of(self, last_serials: Mapping[str, int]) -> Cases:
        """Return the cases that these files accepted, each up to its last serial."""
        serials, found = self.cases["serial"], [np.zeros(0, np.intp)]
        for file, limit in last_serials.items():
            own = np.asarray(self._positions.get(file, ()), np.intp)
            found.append(own[serials[own] <= limit])
        return self.cases[np.sort(np.concatenate(found))]


def read_contents(
    store: Store,
    connection: Connection,
    *,
    by: str | None = None,
    cards: Mapping[str, Card] | None = None,
    events: Sequence[Event] = (),
) -> LogContents:
    """Read a log.

    Args:
        by: a column whose values the cases must have, besides those that promises name.
        cards, events: what the caller knows and the log has not yet recorded.
    """
    logged = {file: store.card(connection, file) for file in connection.scalars(select(models))}
    every_tally = connection.execute(select(tallies)).all()
    files = Files(logged | dict(cards or {}), every_tally, [*read_events(connection), *events])
    in_use = [card for file, card in files.cards.items() if files.is_deciding(file)]
    names = ClassNames(files.cards.values(), in_use)
    verdicts = Verdicts(store, connection, files.cards, names)
    promises = [p for card in files.cards.values() for p in Promises.of(card).error_bounds()]
    columns = list(dict.fromkeys(filter(None, [by, *(each.column for each in promises)])))
    errors = errors_on_checks(verdicts)
    reader = CaseReader(store, connection, verdicts, errors, columns)
    cases = reader.read(count_all=bool(columns) or any(each.best_guess for each in promises))
    positions: dict[str, list[int]] = {}
    for at, file in enumerate(cases["file"].tolist()):
        positions.setdefault(file, []).append(at)
    return LogContents(files, verdicts, errors, cases, positions)


@dataclass(frozen=True)
class CaseReader:
    """Reads the accepted cases, with their values in these `columns`."""

    store: Store
    connection: Connection
    verdicts: Verdicts
    errors: ReviewerErrors
    columns: Sequence[str] = ()

    def read(self, *, count_all: bool) -> Cases:
        """Counting all cases takes a pass over the log, so it is done only where it is needed."""
        settled = [key for key, case in self.verdicts.cases.items() if case.truth]
        has_outcome = self.store.one_of(decisions.c.case_key, settled)
        query = select(*_ALIKE, *_OWN, *(_CELLS if self.columns else ())).where(*_IS_ACCEPTED)
        is_not_drawn = decisions.c.spot_check == false()
        rows = [*self.connection.execute(query.where(decisions.c.spot_check))]
        if settled:
            rows += self.connection.execute(query.where(is_not_drawn, has_outcome))
        parts = [self._listed(rows)]
        if count_all or settled:
            parts.append(self._counted(query.where(is_not_drawn, ~has_outcome)))
        cases = np.concatenate(parts)
        cases = cases[np.argsort(cases["serial"])]
        set_batches(cases)
        return cases

    def _listed(self, rows: Sequence[Row[Any]]) -> Cases:
        """Return an entry for each of these decisions."""
        cases = self._entries(rows)
        keys = [row.case_key for row in rows]
        subjects: dict[object, int] = {}
        cases["key"], cases["count"] = keys, 1
        cases["subject"] = [subjects.setdefault(r.case_id or r.case_key, r.serial) for r in rows]
        cases["stake"] = [row.stake for row in rows]
        cases["is_drawn"] = [row.spot_check for row in rows]

        verdicts = self.verdicts
        answered = [at for at, key in enumerate(keys) if key in verdicts.settled]
        answers = [verdicts.cases[keys[at]] for at in answered]
        guesses = cases["guess"][answered].tolist()
        cases["verdict"][answered] = [verdicts.settled[keys[at]].answer for at in answered]
        cases["has_outcome"][answered] = [case.truth is not None for case in answers]
        cases["was_asked"][answered] = [case.was_asked for case in answers]
        cases["log_ratio"][answered] = log_ratios(answers, guesses, self.errors, verdicts.n_classes)
        if cases["log_ratio"].shape[1] > 1:
            is_single = [len(verdicts.trusted_opinions(case)) == 1 for case in answers]
            cases["is_disputed"][answered] = is_single
            cases["is_disputed"] &= ~cases["has_outcome"] & (cases["verdict"] != cases["guess"])
        passed = list(self.connection.scalars(select(passes.c.case_key)))
        cases["is_passed_over"] = np.isin(cases["key"], passed) & (cases["verdict"] == "")
        return cases

    def _counted(self, query: Any) -> Cases:
        """Return one entry for all those of a run's decisions that are alike."""
        if self.columns:
            rows, counts = self._grouped_by_values(query)
        else:
            first = (func.min(column).label(column.name) for column in _OWN["serial", "time"])
            grouped = query.with_only_columns(*_ALIKE, *first, func.count()).group_by(*_ALIKE)
            rows = self.connection.execute(grouped).all()
            counts = [row[-1] for row in rows]
        cases = self._entries(rows)
        cases["count"] = counts
        return cases

    def _grouped_by_values(self, query: Any) -> tuple[Sequence[Row[Any]], list[int]]:
        first, counts = dict[object, Row[Any]](), Counter[object]()
        for rows in self.connection.execute(query).partitions(10_000):
            for row, *values in zip(rows, *self._values(rows), strict=True):
                group = (*row[: len(_ALIKE)], *values)
                first.setdefault(group, row)
                counts[group] += 1
        return list(first.values()), list(counts.values())

    def _entries(self, rows: Sequence[Row[Any]]) -> Cases:
        n_scenarios = max(map(len, self.errors.values()), default=1)
        cases = np.zeros(len(rows), case_type(self.columns, n_scenarios))
        for name in "serial", "run", "by_file_policy", "chance":
            cases[name] = [getattr(row, name) for row in rows]
        cases["day"] = [row.time // SECONDS_A_DAY for row in rows]
        cases["file"] = [row.model for row in rows]
        cases["guess"] = [self.verdicts.best_guess(row) for row in rows]
        cases["verdict"] = ""
        for column, values in zip(self.columns, self._values(rows), strict=True):
            cases[column_field(column)] = values
        return cases

    def _values(self, rows: Sequence[Row[Any]]) -> Iterator[list[str | None]]:
        for column in self.columns:
            yield column_texts(self.store, self.connection, rows, column)
