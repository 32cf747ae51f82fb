"""Parses, decides and renders one part of a table, in any thread or process."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from demur.batch.capacity import Candidates, places_of
from demur.batch.settings import ScoringSettings
from demur.batch.summary import Summary
from demur.card.schema import Card
from demur.columns.inputs import Inputs
from demur.common.errors import InputError, quoted
from demur.policy.changes import matches_file, rows_matching_file
from demur.policy.cost import check_cost, usable_costs
from demur.policy.savings import expected_savings
from demur.runtime.decisions import REASONS, REJECTIONS, RawDecisions
from demur.runtime.runner import Runner
from demur.runtime.scored import ScoredColumns
from demur.tables.arrays import from_numpy
from demur.tables.cells import cell_text
from demur.tables.csv_file import as_typed
from demur.tables.numbers import as_numbers
from demur.tables.table import Part, Table

if TYPE_CHECKING:
    from demur.log.recorder import Entry

Render = Callable[[Table, list[pa.Array]], Any]


@dataclass(frozen=True)
class ScoredPart:
    """`rendered` has the rows for each output, and `entry` those for the log."""

    rendered: list[Any]
    summary: Summary
    entry: "Entry | None"


@dataclass(frozen=True, kw_only=True)
class PartScorer:
    """Scores the parts of one table.

    Attributes:
        outputs: the format and renderer of the scored table, and then of the rejected rows.
        numbers: the columns that may be parsed straight into numbers.
        order: the columns to write, if not all of them as they are.
        make_entry: makes a part's entry for the log, if there is a log.
        n_table: this table's position in the run.
    """

    settings: ScoringSettings
    columns: ScoredColumns
    outputs: list[tuple[str, Render]]
    numbers: list[int]
    order: list[int] | None
    make_entry: Callable[..., "Entry"] | None
    n_table: int

    def candidates(self, part: Part, runner: Runner) -> Candidates:
        """Return a part's rows that would go to review, for the first pass with a capacity."""
        table, inputs, decided, by_file_policy = self._decided(part, runner)
        policy, may_overflow = self.settings.policy, decided.has_reason("uncertain", "unfamiliar")
        stakes, draws = policy.stakes_if_there(table), np.empty(0)
        savings = expected_savings(policy, decided.confidence, decided.cost, stakes)
        if self.make_entry:
            entry = self.make_entry(table, inputs, decided.in_words(runner.card), by_file_policy)
            draws = entry.spot_check_draws()
        n_demanded = int(np.count_nonzero(decided.rejected & ~may_overflow))
        places = places_of(self.n_table, table.lines)[may_overflow]
        return Candidates(n_demanded, len(places), len(draws), places, savings[may_overflow], draws)

    def _decided(
        self, part: Part, runner: Runner
    ) -> tuple[Table, Inputs, RawDecisions, NDArray[np.bool_]]:
        """Read and decide a part. The mask marks the rows decided by the file's own policy."""
        table, settings = part(self.numbers), self.settings
        inputs = runner.reader.from_table(table, keep_unreadable=settings.bad_rows == "reject")
        costs = self._costs(table, inputs, runner.card)
        decided, policy = runner.decide(inputs, costs), settings.policy
        by_file_policy = np.ones(len(table), bool)
        if settings.cost_column is not None or not matches_file(policy):
            by_file_policy &= rows_matching_file(policy, costs, policy.stakes_if_there(table))
        if settings.allocation:
            has_room = np.isin(places_of(self.n_table, table.lines), settings.allocation.places)
            overflow = decided.has_reason("uncertain", "unfamiliar") & ~has_room
            decided.rejected[overflow] = by_file_policy[overflow] = False
            decided.reason_index[overflow] = REASONS.index("overflow")
        return table, inputs, decided, by_file_policy

    def score(self, part: Part, runner: Runner) -> ScoredPart:
        card, settings = runner.card, self.settings
        table, inputs, decided, by_file_policy = self._decided(part, runner)
        because = entry = None
        if settings.explain:
            from demur.runtime.explain.reasons import explain

            because = explain(runner, inputs, decided, settings.explain)
        if self.make_entry:
            in_words = replace(decided.in_words(card), because=because)
            entry = self.make_entry(table, inputs, in_words, by_file_policy)
        added = self.columns.arrays(card, decided, because, entry.ids if entry else None)

        rendered = []
        for is_queue, (kind, render) in enumerate(self.outputs):
            rows = _with_numbers(table, inputs, runner) if kind in ("workbook", "json") else table
            if self.order is not None:
                cells = rows.cells if rows is not table else as_typed(table)
                rows = replace(rows, cells=cells.select(self.order), records=None, objects=None)
            if is_queue:
                mask = from_numpy(decided.rejected)
                rows, added = rows.filter(decided.rejected), [a.filter(mask) for a in added]
            rendered.append(render(rows, added))
        accepted, *counts, overflow = np.bincount(decided.reason_index, None, len(REASONS)).tolist()
        summary = Summary(
            rows=len(table),
            accepted=accepted + overflow,
            rejected=Counter(dict(zip(REJECTIONS, counts, strict=True))),
            overflow=overflow,
            outside_guarantee=int(np.count_nonzero(~by_file_policy)) if card.guarantee else 0,
            unknown_categories=inputs.unknown,
            empty_rows=table.n_empty,
        )
        return ScoredPart(rendered, summary, entry)

    def _costs(self, table: Table, inputs: Inputs, card: Card) -> float | NDArray[np.float64]:
        """Return each row's cost. A bad one becomes NaN, at which the graph rejects the row."""
        name = self.settings.cost_column
        unreadable = inputs.unreadable if self.settings.bad_rows == "reject" else None
        if name is None:
            return self.settings.policy.costs(table, unreadable)
        column = table.cells.column(table.find(name))
        costs = as_numbers(column, table.dialect)
        usable = usable_costs(costs, card)
        for row in np.flatnonzero(~usable).tolist():
            cost = costs[row] if np.isfinite(costs[row]) else cell_text(column[row].as_py())
            try:
                check_cost(cost, card)
            except InputError as error:
                if unreadable is None:
                    raise InputError(*error.words, place=table.place(row), column=name) from None
                unreadable.setdefault(row, f"column {quoted(name)}: {error}")
        return self.settings.policy.with_error(np.where(usable, costs, np.nan))


def _with_numbers(table: Table, inputs: Inputs, runner: Runner) -> Table:
    """Return a CSV table with its numeric inputs as numbers, for an output that has types."""
    if table.records is None:
        return table
    columns = table.cells.columns
    for column, values in zip(runner.reader.columns, inputs.numbers.T, strict=False):
        if column.is_ordered and not (np.abs(values) >= 1e15).any():
            columns[table.find(column.name)] = from_numpy(values, np.isnan(values))
    return replace(table, cells=pa.table(columns, table.names))
