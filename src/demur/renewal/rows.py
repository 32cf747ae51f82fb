"""Logged cases as rows that a model can score, with what is known about each."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sqlalchemy import Connection, Row, select

from demur.log.cases import column_texts
from demur.log.schema import SECONDS_A_DAY, decisions
from demur.log.store import Store
from demur.review.account.cases import Mask
from demur.review.account.likelihood import Floats
from demur.review.account.sample import Example
from demur.review.answers.current import CaseAnswers
from demur.review.answers.verdicts import Verdicts
from demur.review.records.sheets import as_sheet, as_table, decisions_in_batches, field_columns

_NO_ANSWERS = CaseAnswers()


@dataclass(frozen=True)
class LoggedRows:
    """One entry for each case, oldest first.

    Attributes:
        table: the inputs, and the columns that were logged with them.
        ids: the user's own, or empty.
        stakes: NaN where a case has none.
        segments: each case's value in the column that promises are made by.
        is_latest: it is among the latest cases, answered or not, which stand for the next ones.
        verdicts: empty where there is none.
        weights: how many cases each stands for. It is 0 for one that is not in the sample.
        largest_weights: the most that any case in its batch can stand for.
        is_fair, is_passed_over: as in `Example`.
    """

    table: pa.Table
    ids: NDArray[np.object_]
    days: NDArray[np.int64]
    stakes: Floats
    segments: NDArray[np.object_]
    was_rejected: Mask
    is_latest: Mask
    answers: NDArray[np.object_]
    verdicts: NDArray[np.object_]
    weights: Floats
    largest_weights: Floats
    is_fair: Mask
    is_passed_over: Mask

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def is_judged(self) -> Mask:
        """Which have a verdict that may enter an estimate."""
        return self.is_fair & (self.verdicts != "")

    def take(self, chosen: Mask) -> Self:
        arrays = {f.name: getattr(self, f.name)[chosen] for f in fields(self) if f.name != "table"}
        return replace(self, table=self.table.filter(chosen), **arrays)


@dataclass(frozen=True)
class RowReader:
    """Reads rows from an open log. `by` is the column that promises are made by, if any."""

    store: Store
    connection: Connection
    verdicts: Verdicts
    by: str | None

    def read(self, examples: Sequence[Example], latest: Sequence[Row[Any]] = ()) -> LoggedRows:
        """Return these examples and these latest decisions together, each case once."""
        example_of = {each.decision.case_key: each for each in examples}
        by_key = {each.case_key: each for each in (*latest, *(e.decision for e in examples))}
        rows = sorted(by_key.values(), key=lambda decision: decision.serial)
        found = [example_of.get(row.case_key) for row in rows]
        answers = [self.verdicts.cases.get(row.case_key, _NO_ANSWERS) for row in rows]
        latest_keys, serials = {each.case_key for each in latest}, [row.serial for row in rows]
        return LoggedRows(
            table=self._table(serials),
            ids=np.array([row.case_id or "" for row in rows], object),
            days=np.array([row.time // SECONDS_A_DAY for row in rows], np.int64),
            stakes=np.array([row.stake for row in rows], float),
            segments=np.array(self._segments(serials), object),
            was_rejected=_mask(
                r.rejected or a.rejection for r, a in zip(rows, answers, strict=True)
            ),
            is_latest=_mask(row.case_key in latest_keys for row in rows),
            answers=np.fromiter(answers, object, len(rows)),
            verdicts=np.array([e.verdict.answer if e and e.verdict else "" for e in found], object),
            weights=np.array([each.weight if each else 0.0 for each in found]),
            largest_weights=np.array([e.batch.largest_weight if e else 1.0 for e in found]),
            is_fair=_mask(each and each.is_fair for each in found),
            is_passed_over=_mask(each and each.is_passed_over for each in found),
        )

    def _table(self, serials: list[int]) -> pa.Table:
        store, connection = self.store, self.connection
        parts = decisions_in_batches(store, connection, serials)
        tables = [as_table(field_columns(store, connection, part)) for part in parts]
        return as_sheet([""] * len(serials), tables, {})

    def _segments(self, serials: list[int]) -> Sequence[str | None]:
        if self.by is None:
            return [None] * len(serials)
        query = select(decisions).where(self.store.one_of(decisions.c.serial, serials))
        rows = self.connection.execute(query.order_by(decisions.c.serial)).all()
        return column_texts(self.store, self.connection, rows, self.by)


def _mask(values: Any) -> Mask:
    return np.fromiter(map(bool, values), bool)
