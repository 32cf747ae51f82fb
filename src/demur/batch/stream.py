"""Scores tables into one output, in order and in bounded memory.

The calling thread reads and writes, and workers do everything between. The parts are the same
whoever the workers are, and so is the output.
"""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from demur.batch.capacity import Allocation, Candidates
from demur.batch.part import PartScorer, ScoredPart
from demur.batch.settings import ScoringSettings
from demur.batch.summary import Summary
from demur.batch.workers import Workers
from demur.common.errors import InputError, collected_warnings, listed
from demur.runtime.runner import Runner
from demur.runtime.scored import ScoredColumns
from demur.tables.sources import Data, empty_table, open_table
from demur.tables.table import CELLS_A_PART, Output, Source, find_columns
from demur.tables.writing import Destination, format_of, open_output

if TYPE_CHECKING:
    from demur.log.scoring import ScoringLog

_ROWS_TO_EMBED = 256  # a second's work or more, so that even a short file keeps every core busy


def score_stream(
    runner: Runner,
    tables: Sequence[Data],
    destinations: Sequence[Destination],
    settings: ScoringSettings,
    workers: Workers,
    *,
    log: "ScoringLog | None" = None,
    omitted: Sequence[str] = (),
    on_part: Callable[[ScoredPart], None] | None = None,
) -> Summary:
    """Score the tables into one output, which has the first table's columns and dialect.

    Args:
        destinations: for the scored table and then, if wanted, for the rejected rows.
        omitted: input columns that are not written.
    """
    columns = ScoredColumns(
        probabilities=settings.probabilities,
        n_reasons=settings.explain,
        audit=runner.content_hash if settings.audit else None,
        logged=log is not None,
    )
    formats = list(map(format_of, destinations))
    summary = Summary()
    with ExitStack() as stack:
        opened = stack.enter_context(closing(_opened(tables, runner, settings)))
        first_data, first = next(opened)
        written = pa.schema(field for field in first.schema if field.name not in omitted)
        schema = columns.appended_to(written, runner.card)
        outputs = [
            stack.enter_context(open_output(to, schema, first.dialect, verbatim=settings.verbatim))
            for to in destinations
        ]
        if destinations[0] is None and (log or len(outputs) > 1):
            outputs[0] = _ignoring_a_closed_pipe(outputs[0])

        def tasks() -> Iterator[Callable[[Runner], ScoredPart]]:
            for n_table, (data, source) in enumerate(chain([(first_data, first)], opened)):
                numbers = _check_columns(runner, settings, source)
                scorer = PartScorer(
                    settings=settings,
                    columns=columns,
                    outputs=[(f, o.render) for f, o in zip(formats, outputs, strict=True)],
                    numbers=numbers if set(formats) == {"csv"} else [],
                    order=_order(source, first, omitted),
                    make_entry=_entry_maker(log, data) if log else None,
                    n_table=n_table,
                )
                yield from (partial(scorer.score, part) for part in source.parts)

        for scored in stack.enter_context(closing(workers.in_order(tasks()))):
            if log and scored.entry:
                log.add(scored.entry)
                if destinations[0] is None:  # a decision is in the log before anyone sees it
                    log.commit()
            for output, rows in zip(outputs, scored.rendered, strict=True):
                output.write(rows)
            summary += scored.summary
            if on_part:
                on_part(scored)
        for output in outputs:  # so that a full disk shows before either file is replaced
            output.finish()
        if log:
            log.commit()
    return summary


def allocate_capacity(
    runner: Runner,
    tables: Sequence[Data],
    settings: ScoringSettings,
    workers: Workers,
    log: "ScoringLog | None",
) -> Allocation:
    """Decide which rows get a review, in a first pass that writes and logs nothing."""

    def tasks() -> Iterator[Callable[[Runner], Candidates]]:
        opened = _opened(tables, runner, settings)
        for n_table, (data, source) in enumerate(opened):
            scorer = PartScorer(
                settings=settings,
                columns=ScoredColumns(probabilities=False, n_reasons=0, audit=None, logged=False),
                outputs=[],
                numbers=_check_columns(runner, settings, source),
                order=None,
                make_entry=_entry_maker(log, data) if log else None,
                n_table=n_table,
            )
            yield from (partial(scorer.candidates, part) for part in source.parts)

    with collected_warnings(quiet=True), closing(workers.in_order(tasks())) as candidates:
        return Allocation.of(candidates, settings.capacity or 0)


def _max_rows(runner: Runner, settings: ScoringSettings) -> int:
    """Return the most rows in a part, allowing for each row's probabilities and reasons."""
    if runner.card.training and runner.card.training.has_text_model:
        return _ROWS_TO_EMBED
    n_classes = len(runner.card.classes)
    n_cells = n_classes if settings.probabilities else n_classes // 4
    return CELLS_A_PART // (n_cells + 10 + 20 * settings.explain) + 1


def _opened(
    tables: Sequence[Data], runner: Runner, settings: ScoringSettings
) -> Generator[tuple[Data, Source]]:
    names, max_rows = runner.reader.names, _max_rows(runner, settings)
    for data in tables:
        with open_table(data, settings.csv, expected=names, max_rows=max_rows) as source:
            yield data, source


def _check_columns(runner: Runner, settings: ScoringSettings, source: Source) -> list[int]:
    """Refuse a table that lacks a column, and return those that are needed only as numbers."""
    header, card = empty_table(source), runner.card
    positions = runner.reader.positions(header.names, source.origin)
    if settings.cost_column is None:
        settings.policy.costs(header)
    names = settings.cost_column, settings.id_column, *settings.keep
    named = [header.find(name) for name in names if name is not None]
    as_text = {*named, *positions[len(card.numbers) :]}
    return [position for position in positions[: len(card.numbers)] if position not in as_text]


def _order(source: Source, first: Source, omitted: Sequence[str]) -> list[int] | None:
    """Return the positions of the columns to write, or None for all of them as they are."""
    names = source.schema.names
    if names == first.schema.names:
        return [i for i, name in enumerate(names) if name not in omitted] if omitted else None
    order = find_columns(first.schema.names, names, source.origin)
    if extra := [name for i, name in enumerate(names) if i not in order]:
        raise InputError(
            f"{source.origin} has columns that {first.origin} lacks: {listed(extra)}. "
            "To score each file into its own, give a folder as the output."
        )
    return order


def _entry_maker(log: "ScoringLog", data: Data) -> Callable[..., Any]:
    from demur.log.scoring import source_of, table_entry

    return partial(table_entry, log.recorder, source_of(data))


def _ignoring_a_closed_pipe(output: Output) -> Output:
    """Let scoring go on after `| head` has ended, for the rejected rows and the log."""
    is_open = True

    def tolerant(action: Callable[..., object], *arguments: object) -> None:
        nonlocal is_open
        try:
            if is_open:
                action(*arguments)
        except BrokenPipeError:
            is_open = False

    return Output(output.render, partial(tolerant, output.write), partial(tolerant, output.finish))
