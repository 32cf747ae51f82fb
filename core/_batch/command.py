"""`demur.score`: works out which files a request means, and checks it before any is touched."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Literal

from demur._batch.job import Options, Summary
from demur._batch.stream import score_stream
from demur._cost import check_cost, why_tied
from demur._errors import InputError, check_choice, listed
from demur._files import FilePath, open_input
from demur._inputs import notice_unknown
from demur._model import Model, runner_of
from demur._runner import Runner
from demur._table.dialect import CsvFormat
from demur._table.sources import Data, is_path, notice_empty_rows
from demur._table.writing import check_table_output

_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".parquet", ".pq")
_MAX_THREADS = 8  # past this the one thread that reads and writes cannot keep them busy


def score(
    model: Model | FilePath,
    data: Data,
    output: FilePath | None = None,
    *,
    cost: float | None = None,
    cost_column: str | None = None,
    probabilities: bool = False,
    audit: bool = False,
    rejects: FilePath | None = None,
    bad_rows: Literal["stop", "reject"] = "stop",
    verbatim: bool = False,
    csv: CsvFormat | None = None,
    cluster: str | None = None,
    progress: Callable[[int], None] | None = None,
) -> Summary:
    """Write each input row with its decision. For decisions in memory, use `Model.predict`.

    Args:
        data: a table, a folder of tables, or a list of paths.
        output: a CSV, gzipped CSV or Parquet file by its name; a folder, for one output for each
            input file; or None for standard output.
        cost: the default is the card's.
        cost_column: the column that holds each row's own cost.
        probabilities: add a column for each class.
        audit: add the cost in force and the model's content hash.
        rejects: also write the rejected rows here. A folder if the output is one.
        bad_rows: "reject" rejects a row with a bad cell as unreadable, instead of stopping.
        verbatim: do not put an apostrophe before a cell that a spreadsheet would run.
        csv: settles what a CSV file leaves ambiguous.
        cluster: the address of a Dask scheduler, or "local" to start one on loopback.
        progress: called now and then with the number of rows done.
    """
    runner = runner_of(model, threads=1)
    if cost is not None and cost_column is not None:
        raise InputError("give a cost or a cost column, not both.")
    check_choice("bad-rows", bad_rows, ("stop", "reject"))
    if probabilities and runner.card.cost_is_fixed:
        raise InputError(f"there are no probabilities to write: {why_tied(runner.card)}")
    options = Options(
        cost=check_cost(runner.card.cost if cost is None else cost, runner.card),
        cost_column=cost_column,
        probabilities=probabilities,
        audit=audit,
        bad_rows=bad_rows,
        verbatim=verbatim,
        csv=csv,
    )
    given = (
        list(data)
        if isinstance(data, list | tuple) and data and all(map(is_path, data))
        else [data]
    )
    files = [file for item in given if is_path(item) for file in _files(Path(item))]
    output = None if str(output) in ("-", "/dev/stdout") else output
    n_threads = min(os.cpu_count() or 1, _MAX_THREADS)

    if output is not None and _means_folder(output, given, cluster):
        # Earlier outputs in a sub-folder of an input folder are no inputs.
        written_to = {Path(folder).resolve() for folder in (output, rejects) if folder is not None}
        files = [
            (p, name)
            for p, name in files
            if not written_to & set(p.resolve().parents[: len(name.parts) - 1])
        ]
        summary = Summary()
        for done in _score_files(runner, files, output, rejects, options, cluster, n_threads):
            summary += done
            if progress:
                progress(summary.rows)
    elif cluster is not None:
        raise InputError("a cluster writes one output for each input file: give a folder with -o.")
    else:
        paths = [path for path, _ in files]
        inputs = [model, *("/dev/stdin" if str(path) == "-" else path for path in paths)]
        for written, others in (output, inputs), (rejects, [*inputs, output]):
            if written is not None:
                check_table_output(written, others)
        summary = score_stream(
            runner, paths or given, output, rejects, options, n_threads=n_threads, progress=progress
        )
    notice_empty_rows(summary.empty_rows)
    notice_unknown(summary.unknown_categories)
    return summary


def _files(path: Path) -> list[tuple[Path, Path]]:
    """The tables that a path stands for, each with its name inside an output folder."""
    if not path.is_dir():
        if str(path) != "-" and not path.is_fifo():
            open_input(path).close()
        return [(path, Path(path.name))]
    names = sorted(file.relative_to(path) for file in path.rglob("*") if file.is_file())
    found = [
        (path / name, name)
        for name in names
        if name.suffix.lower() in _SUFFIXES and not any(p.startswith(".") for p in name.parts)
    ]
    if not found:
        raise InputError(f"the folder {path} holds no file that ends in {listed(_SUFFIXES)}.")
    return found


def _means_folder(output: FilePath, given: Sequence[Data], cluster: str | None) -> bool:
    path = Path(output)
    if path.exists() or str(output).endswith(("/", os.sep)):
        return path.is_dir() or not path.exists()
    from_folder = any(is_path(item) and Path(item).is_dir() for item in given)
    return path.suffix.lower() not in _SUFFIXES and (from_folder or cluster is not None)


def _score_files(
    runner: Runner,
    files: list[tuple[Path, Path]],
    output: FilePath,
    rejects: FilePath | None,
    options: Options,
    cluster: str | None,
    n_threads: int,
) -> Iterable[Summary]:
    from demur._batch.parts import FilePart, score_part

    if not files or not all(path.is_file() for path, _ in files):
        raise InputError(f"the output {output} is a folder, so each input must be a file.")
    parts = [
        FilePart(
            path.resolve(),
            Path(output, name).resolve(),
            None if rejects is None else Path(rejects, name).resolve(),
        )
        for path, name in files
    ]
    uses = Counter(path for part in parts for path in (part.source, *part.written))
    if clashes := [path for part in parts for path in part.written if uses[path] > 1]:
        raise InputError(
            f"the output {clashes[0]} is the same file as an input or another output. "
            "Choose another folder, and give the inputs different names."
        )
    if cluster is None:
        return (score_part(runner, part, options, n_threads) for part in parts)
    from demur._batch.cluster import score_on_cluster

    return score_on_cluster(cluster, runner, parts, options)
