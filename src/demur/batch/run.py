"""Works out which files a request means, and has workers score them."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from demur.batch.part import ScoredPart
from demur.batch.settings import ScoringSettings
from demur.batch.stream import score_stream
from demur.batch.summary import Summary
from demur.batch.workers import Workers, threads
from demur.common.cpus import usable_cpus
from demur.common.files import FilePath, check_output, open_input
from demur.runtime.runner import Runner
from demur.tables.folders import SUFFIXES, DataSet, data_set_in, tables_in
from demur.tables.sources import Data, is_path
from demur.tables.writing import check_table_output

_MAX_THREADS = 8  # past this the one thread that reads and writes cannot keep them busy
_SPLIT_BYTES = 64 << 20  # a larger file is shared among a cluster's workers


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
        with settings.open_log(runner) as log, self._workers() as workers:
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
                self._advance(summary.rows * summary.skipped_files)
                yield summary

    def _check_log(self, read: Sequence[object]) -> None:
        if self.settings.log is not None and "://" not in self.settings.log:
            check_output(self.settings.log, read)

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
    """The tables that one argument stands for. Earlier outputs inside a folder are not inputs."""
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
