"""Scores tables into one output, in order and in bounded memory.

The calling thread reads and writes. Worker threads parse, run the graph and render: Arrow and
onnxruntime do that work without Python's lock.
"""

from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demur._batch.job import Options, Summary
from demur._cost import check_cost, usable_costs
from demur._decisions import REASONS
from demur._errors import InputError, listed, quoted
from demur._files import FilePath
from demur._inputs import Inputs
from demur._runner import Runner
from demur._scored import ScoredColumns
from demur._table.cells import cell_text
from demur._table.csv_file import as_typed
from demur._table.number_cells import as_numbers
from demur._table.sources import Data, open_table
from demur._table.table import Output, Part, Source, Table, find_columns
from demur._table.writing import format_of, open_output


def score_stream(
    runner: Runner,
    tables: Sequence[Data],
    output: FilePath | None,
    rejects: FilePath | None,
    options: Options,
    *,
    n_threads: int,
    progress: Callable[[int], None] | None = None,
) -> Summary:
    """The first table decides the output's columns and dialect."""
    audit = runner.content_hash if options.audit else None
    columns = ScoredColumns(runner.card, probabilities=options.probabilities, audit=audit)
    paths = [output] if rejects is None else [output, rejects]
    summary = Summary()
    with ExitStack() as stack:
        sources = stack.enter_context(closing(_opened(tables, options)))
        first = next(sources)
        schema = columns.appended_to(first.schema)
        outputs = [
            stack.enter_context(open_output(path, schema, first.dialect, verbatim=options.verbatim))
            for path in paths
        ]
        scorer = _Scorer(
            runner, options, columns, outputs, any(format_of(p) != "csv" for p in paths)
        )
        tasks = (task for source in chain([first], sources) for task in scorer.tasks(source, first))
        for rendered, counted in stack.enter_context(closing(_in_order(tasks, n_threads))):
            for destination, rows in zip(outputs, rendered, strict=True):
                destination.write(rows)
            summary += counted
            if progress:
                progress(summary.rows)
        for destination in outputs:  # so that a full disk shows before either file is replaced
            destination.finish()
    return summary


def _opened(tables: Sequence[Data], options: Options) -> Generator[Source]:
    for data in tables:
        with open_table(data, options.csv) as source:
            yield source


def _in_order(tasks: Iterator[Callable[[], Any]], n_threads: int) -> Generator[Any]:
    """The tasks' results, with only a few of them running or waiting at any time."""
    waiting = deque[Future[Any]]()
    with ThreadPoolExecutor(n_threads) as pool:
        for task in tasks:
            waiting.append(pool.submit(task))
            if len(waiting) > n_threads + 1:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


@dataclass(frozen=True)
class _Scorer:
    """`outputs` is the scored table and then, if wanted, the review queue."""

    runner: Runner
    options: Options
    columns: ScoredColumns
    outputs: list[Output]
    needs_text: bool

    def tasks(self, source: Source, first: Source) -> Iterator[Callable[[], Any]]:
        names = source.schema.names
        positions = self.runner.reader.positions(names, source.origin)
        numbers = [] if self.needs_text else positions[: len(self.runner.card.numbers)]
        if self.options.cost_column is not None:
            find_columns([self.options.cost_column], names, source.origin)
        order = None
        if names != first.schema.names:
            order = find_columns(first.schema.names, names, source.origin)
            if extra := [name for i, name in enumerate(names) if i not in order]:
                raise InputError(
                    f"{source.origin} has columns that {first.origin} lacks: {listed(extra)}. "
                    "To score each file into its own, give a folder as the output."
                )
        for part in source.parts:
            yield partial(self._score, part, numbers, order)

    def _score(
        self, part: Part, numbers: list[int], order: list[int] | None
    ) -> tuple[list[Any], Summary]:
        table = part(numbers)
        keep_unreadable = self.options.bad_rows == "reject"
        inputs = self.runner.reader.from_table(table, keep_unreadable=keep_unreadable)
        decided = self.runner.decide(inputs, self._costs(table, inputs))
        if order:
            table = replace(table, cells=as_typed(table).select(order), records=None)
        added = self.columns.arrays(decided)
        rendered = [self.outputs[0].render(table, added)]
        for queue in self.outputs[1:]:
            rejected = decided.rejected
            rendered.append(
                queue.render(table.filter(rejected), [a.filter(rejected) for a in added])
            )
        accepted, *counts = np.bincount(decided.reason_index, minlength=len(REASONS)).tolist()
        return rendered, Summary(
            rows=len(table),
            accepted=accepted,
            rejected=Counter(dict(zip(REASONS[1:], counts, strict=True))),
            unknown_categories=inputs.unknown,
            empty_rows=table.n_empty,
        )

    def _costs(self, table: Table, inputs: Inputs) -> float | NDArray[np.float64]:
        """A bad cost is a bad cell. It becomes NaN, at which the graph rejects the row."""
        name = self.options.cost_column
        if name is None:
            return self.options.cost
        column = table.cells.column(table.find(name))
        costs = as_numbers(column, table.dialect)
        usable = usable_costs(costs, self.runner.card)
        for row in np.flatnonzero(~usable).tolist():
            cost = costs[row] if np.isfinite(costs[row]) else cell_text(column[row].as_py())
            try:
                check_cost(cost, self.runner.card)
            except InputError as error:
                problem = f"column {quoted(name)}: {error}"
                if self.options.bad_rows == "stop":
                    raise InputError(f"{table.place(row)}, {problem}") from None
                inputs.unreadable.setdefault(row, problem)
        return np.where(usable, costs, np.nan)
