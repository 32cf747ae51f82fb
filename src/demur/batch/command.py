"""`demur.score`: checks a request, works out which files it means, and has workers score them."""

import os
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Literal

from demur.batch.part import ScoredPart
from demur.batch.settings import ScoringSettings
from demur.batch.stream import allocate_capacity, score_stream
from demur.batch.summary import Summary
from demur.batch.workers import Workers, threads
from demur.columns.inputs import notice_unknown
from demur.common.cpus import usable_cpus
from demur.common.errors import InputError, Option, check_choice, listed, notices, quoted
from demur.common.files import FilePath, check_output, open_input
from demur.log.location import LogLocation
from demur.policy.policy import Policy
from demur.policy.prices import Prices
from demur.policy.tied import check_switchable
from demur.policy.wording import notice_options
from demur.runtime.model import AnyModel, runner_of
from demur.runtime.runner import Runner
from demur.tables.dialect import CsvFormat
from demur.tables.folders import SUFFIXES, DataSet, data_set_in, tables_in
from demur.tables.sources import Data, is_path, notice_empty_rows, readable_twice
from demur.tables.writing import check_table_output

_MAX_THREADS = 8  # past this the one thread that reads and writes cannot keep them busy
_SPLIT_BYTES = 64 << 20  # a larger file is shared among a cluster's workers


def score(
    model: AnyModel,
    data: Data,
    output: FilePath | None = None,
    *,
    cost: float | None = None,
    cost_column: str | None = None,
    review_price: float | None = None,
    mistake_price: float | None = None,
    stake_column: str | None = None,
    reviewer_error: float | None = None,
    capacity: int | None = None,
    probabilities: bool = False,
    explain: int | None = None,
    audit: bool = False,
    rejects: FilePath | None = None,
    bad_rows: Literal["stop", "reject"] = "stop",
    verbatim: bool = False,
    force: bool = False,
    log: FilePath | None = None,
    id_column: str | None = None,
    spot_check: float | None = None,
    keep: Sequence[str] = (),
    csv: CsvFormat | None = None,
    cluster: str | None = None,
    progress: Callable[[int], None] | None = None,
) -> Summary:
    """Write each input row with its decision. For decisions in memory, use `Model.predict`.

    Args:
        data: a table, a folder of tables, or a list of paths.
        output: a CSV, Excel, JSON Lines or Parquet file by its name; a folder, for one output for
            each input file; or None for standard output.
        cost: the default is the card's.
        cost_column: the column that holds each row's own cost.
        review_price: the price of a review, in money. Prices that are not given are the card's.
        mistake_price: the price of a mistake.
        stake_column: the column that holds each row's own price of a mistake.
        reviewer_error: how often a review is wrong, in place of the card's figure.
        capacity: send at most this many rows to people, with the spot checks. The rejected rows
            that do not fit get their best guess, and the reason "overflow".
        probabilities: add a column for each class.
        explain: add this many columns of reasons.
        audit: add the cost in force and the model's content hash.
        rejects: also write the rejected rows here. A folder if the output is one.
        bad_rows: "reject" rejects a row with a bad cell as unreadable, instead of stopping.
        verbatim: do not put an apostrophe before a cell that a spreadsheet would run.
        force: in an output folder, replace files that were edited or that another model decided.
        log: a SQLite file or a postgresql:// URL, in which each decision is recorded.
        id_column: the column with your own ID of each row, for the log.
        spot_check: the share of accepted rows that the log draws for review. The default is 0.05
            for a model that promises an error, and otherwise 0.
        keep: columns to log although the model does not read them. Reviewers do not see them.
        csv: settles what a file leaves ambiguous.
        cluster: the address of a Dask scheduler, or "local" to start one on loopback.
        progress: called now and then with the number of rows done.
    """
    runner = runner_of(model, threads=1)
    card = runner.card
    runner.reader.check_takes_tables()
    check_choice("bad_rows", bad_rows, ("stop", "reject"))
    prices = Prices(review_price, mistake_price, stake_column, reviewer_error)
    if capacity is not None and (not isinstance(capacity, Integral) or capacity < 0):
        raise InputError(Option("capacity"), f" must be a number of rows, got {quoted(capacity)}.")
    if cost_column is not None and (prices.has_money or cost is not None):
        raise InputError("give a cost or prices, or else a cost column, not both.")
    if probabilities:
        check_switchable(card, "there are no probabilities to write")
    for_the_log = {"id_column": id_column, "spot_check": spot_check, "keep": keep or None}
    for name, value in for_the_log.items():
        if log is None and value is not None:
            raise InputError(
                Option(name), " is for the log of decisions: name it with ", Option("log"), "."
            )
    if explain is not None:
        from demur.runtime.explain.reasons import check_explain

        explain = check_explain(explain, card)
    settings = ScoringSettings(
        policy=Policy.of(card).under(prices, cost),
        cost_column=cost_column,
        probabilities=probabilities,
        explain=explain or 0,
        audit=audit,
        bad_rows=bad_rows,
        verbatim=verbatim or (output is None and _is_between_pipes(data)),
        csv=csv or CsvFormat(),
        log=None if log is None else LogLocation.of(log),
        id_column=id_column,
        spot_check=spot_check,
        keep=(keep,) if isinstance(keep, str) else tuple(keep),
        capacity=capacity,
    )
    notice_options(settings.policy)
    run = ScoringRun(runner, settings, cluster, progress, also_read=[model, log])
    summary = run.score(data, output, rejects, force=force)
    _notice(summary)
    return summary


def _notice(summary: Summary) -> None:
    if summary.outside_guarantee:
        n_rows = f"{summary.outside_guarantee:,}"
        notices.warning("Rows that were decided outside the model's guarantee: %s.", n_rows)
    notice_empty_rows(summary.empty_rows)
    notice_unknown(summary.unknown_categories)
    for files, why in (
        (summary.edited_files, "have been edited, or were not written by demur"),
        (summary.outdated_files, "hold the decisions of another model"),
    ):
        if files:
            names = listed(Path(*Path(file).parts[-2:]) for file in files)
            notices.warning(
                "Skipped outputs that %s: %s. %s replaces them.", why, names, Option("force")
            )


@dataclass
class ScoringRun:
    """`also_read` are the files besides the tables that no output may replace."""

    runner: Runner
    settings: ScoringSettings
    cluster: str | None
    progress: Callable[[int], None] | None
    also_read: Sequence[object]
    _n_rows: int = 0

    def score(
        self, data: Data, output: FilePath | None, rejects: FilePath | None, *, force: bool
    ) -> Summary:
        is_list = isinstance(data, list | tuple) and data and all(map(is_path, data))
        given = list(data) if is_list else [data]
        output = None if str(output) in ("-", "/dev/stdout") else output
        if output is not None and is_path(output) and self._means_folder(output, given):
            if self.settings.capacity is not None:
                raise InputError(Option("capacity"), " needs one output file, and not a folder.")
            folders = [output] if rejects is None else [output, rejects]
            return sum(self._into_folders(given, folders, force), Summary())
        return self._into_one(given, [output] if rejects is None else [output, rejects])

    def _means_folder(self, output: FilePath, given: Sequence[Data]) -> bool:
        path = Path(output)
        if path.exists() or str(output).endswith(("/", os.sep)):
            return path.is_dir() or not path.exists()
        from_folder = any(is_path(item) and Path(item).is_dir() for item in given)
        return path.suffix.lower() not in SUFFIXES and (from_folder or self.cluster is not None)

    def _into_one(self, given: Sequence[Data], destinations: list[FilePath | None]) -> Summary:
        tables = [table for item in given for table in _tables(item, [])]
        files = [f for t in tables for f in (t.files if isinstance(t, DataSet) else [t])]
        read = ["/dev/stdin" if is_path(file) and str(file) == "-" else file for file in files]
        for at, destination in enumerate(destinations):
            if destination is not None and is_path(destination):
                check_table_output(destination, [*self.also_read, *read, *destinations[:at]])
        self._check_log(read)
        runner, settings = self.runner, self.settings
        with ExitStack() as stack:
            workers = stack.enter_context(self._workers())
            if settings.capacity is not None:
                tables = [stack.enter_context(readable_twice(table)) for table in tables]
                with settings.open_log(runner) as log:
                    allocation = allocate_capacity(runner, tables, settings, workers, log)
                settings = replace(settings, allocation=allocation)
            log = stack.enter_context(settings.open_log(runner))
            return score_stream(
                runner, tables, destinations, settings, workers, log=log, on_part=self._count
            )

    def _into_folders(
        self, given: Sequence[Data], folders: list[FilePath], force: bool
    ) -> Iterator[Summary]:
        from demur.batch.folder import plan_files, score_file, score_file_alone

        files: list[tuple[Path, Path, Path | None]] = []
        for item in map(Path, filter(is_path, given)):
            for table in _tables(item, folders):
                is_set = isinstance(table, DataSet)
                for file in table.files if is_set else [table]:
                    name = file.relative_to(item if item.is_dir() else item.parent)
                    files.append((file, name, item if is_set and table.partition_names else None))
        tasks = plan_files(files, folders)
        self._check_log([task.source for task in tasks])
        runner, settings = self.runner, self.settings
        is_spread = self.cluster is not None and len(tasks) > 1
        whole = {t.source: t for t in tasks if is_spread and t.source.stat().st_size < _SPLIT_BYTES}
        with settings.open_log(runner) as log, self._workers() as workers:
            alone = (partial(score_file_alone, task, settings, force) for task in whole.values())
            for summary in workers.in_order(alone):
                self._advance(summary.rows)
                yield summary
            for task in (task for task in tasks if task.source not in whole):
                summary = score_file(
                    runner, task, settings, workers, log, force=force, on_part=self._count
                )
                self._advance(summary.rows if summary.skipped_files else 0)
                yield summary

    def _check_log(self, read: Sequence[object]) -> None:
        if self.settings.log and self.settings.log.path:
            check_output(self.settings.log.path, read)

    def _workers(self) -> AbstractContextManager[Workers]:
        if self.cluster is None:
            return threads(self.runner, min(usable_cpus(), _MAX_THREADS))
        from demur.batch.cluster import cluster_workers

        return cluster_workers(self.cluster, self.runner)

    def _count(self, scored: ScoredPart) -> None:
        self._advance(scored.summary.rows)

    def _advance(self, n_rows: int) -> None:
        self._n_rows += n_rows
        if self.progress and n_rows:
            self.progress(self._n_rows)


def _tables(item: Data, written_to: Sequence[FilePath]) -> list[Data]:
    """Return the tables that one argument stands for, without earlier outputs in a folder."""
    if not is_path(item):
        return [item]
    path = Path(item)
    if path.is_dir():
        files = tables_in(path, written_to)
        data_set = data_set_in(path, files)
        return [data_set] if data_set else list(files)
    if str(path) != "-" and not path.is_fifo():
        open_input(path).close()
    return [path]


def _is_between_pipes(data: Data) -> bool:
    """Whether a program sends the rows, and another reads them."""
    first = data[0] if isinstance(data, list | tuple) and data else data
    if not (is_path(first) and str(first) == "-"):
        return False
    try:
        return all(
            stat.S_ISFIFO(os.fstat(file.fileno()).st_mode) for file in (sys.stdin, sys.stdout)
        )
    except (AttributeError, OSError, ValueError):  # closed, or not a file
        return False
