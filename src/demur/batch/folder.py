"""Scores each file into one of its own, and never replaces what someone may still need."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel

from demur.batch.part import ScoredPart
from demur.batch.settings import ScoringSettings
from demur.batch.stream import score_stream
from demur.batch.summary import Summary
from demur.batch.workers import Workers, threads
from demur.common.errors import InputError
from demur.common.files import FilePath, open_input, replacing
from demur.runtime.runner import Runner
from demur.tables.folders import DataSet
from demur.tables.writing import OpenFile, check_table_output

if TYPE_CHECKING:
    from demur.log.scoring import ScoringLog


@dataclass(frozen=True)
class FileTask:
    """`written` is the scored file and then, if wanted, the file of rejected rows."""

    source: Path
    written: list[Path]
    data_set: Path | None

    @property
    def receipt(self) -> Path:
        return self.written[0].with_name(f".{self.written[0].name}.done")


class _Receipt(BaseModel):
    """A file beside a finished output that says from what it was made.

    Attributes:
        job: the hashes of the model and the input, and then the settings.
        earlier_hashes: what the outputs were before. A run can be killed before it replaces them.
        logged: the ID of one of the decisions, if they went into a log.
    """

    job: str = ""
    output_hashes: list[str] = []
    earlier_hashes: list[str] = []
    logged: str | None = None
    summary: Summary = Summary()


def plan_files(
    files: Sequence[tuple[Path, Path, Path | None]], folders: Sequence[FilePath]
) -> list[FileTask]:
    """Return a task for each file, or raise an error if two outputs would clash.

    Args:
        files: each input, its name inside each of the `folders`, and any data set that it is in.
    """
    if not files or not all(path.is_file() for path, _, _ in files):
        raise InputError(f"the output {folders[0]} is a folder, so each input must be a file.")
    tasks = [
        FileTask(
            path.absolute(),
            [Path(folder, name).resolve() for folder in folders],
            data_set and data_set.absolute(),
        )
        for path, name, data_set in files
    ]
    uses = Counter(path for task in tasks for path in (task.source.resolve(), *task.written))
    if clashes := [path for task in tasks for path in task.written if uses[path] > 1]:
        raise InputError(
            f"the output {clashes[0]} is the same file as an input or another output. "
            "Choose another folder, and give the inputs different names."
        )
    return tasks


def score_file_alone(
    task: FileTask, settings: ScoringSettings, force: bool, runner: Runner
) -> Summary:
    """Run `score_file` on one worker of a cluster."""
    with threads(runner, 1) as workers, settings.open_log(runner) as log:
        return score_file(runner, task, settings, workers, log, force=force)


def score_file(
    runner: Runner,
    task: FileTask,
    settings: ScoringSettings,
    workers: Workers,
    log: "ScoringLog | None",
    *,
    force: bool,
    on_part: Callable[[ScoredPart], None] | None = None,
) -> Summary:
    job = [runner.content_hash, _file_hash(task.source), f"{settings} logged={log is not None}"]
    before = _Receipt()
    with suppress(OSError, ValueError):  # no receipt, or a damaged one
        before = _Receipt.model_validate_json(task.receipt.read_bytes())
    if not force and (skipped := _skipped(task, job, before, log)):
        return skipped

    last_id = None

    def note(scored: ScoredPart) -> None:
        nonlocal last_id
        if scored.entry and scored.entry.ids:
            last_id = scored.entry.ids[-1]
        if on_part:
            on_part(scored)

    data = DataSet(task.data_set, (task.source,)) if task.data_set else task.source
    in_path = data.partition_names if isinstance(data, DataSet) else []
    with ExitStack() as stack:
        files = [stack.enter_context(replacing(_prepared(path))) for path in task.written]
        outputs = [OpenFile(str(p), file) for p, file in zip(task.written, files, strict=True)]
        summary = score_stream(
            runner, [data], outputs, settings, workers, log=log, omitted=in_path, on_part=note
        )
        receipt = _Receipt(
            job=" ".join(job),
            output_hashes=[_file_hash(Path(file.name)) for file in files],
            earlier_hashes=list(dict.fromkeys(before.output_hashes + before.earlier_hashes))[:8],
            logged=last_id,
            summary=summary,
        )
        with replacing(task.receipt) as file:
            file.write(receipt.model_dump_json().encode())
    return summary


def _skipped(
    task: FileTask, job: list[str], receipt: _Receipt, log: "ScoringLog | None"
) -> Summary | None:
    """Return the summary of a file that is not to be scored again, or else None."""
    found = {path: _file_hash(path) for path in task.written if path.exists()}
    summary = replace(receipt.summary, skipped_files=1)
    ours = {*receipt.output_hashes, *receipt.earlier_hashes}
    if edited := tuple(str(path) for path, digest in found.items() if digest not in ours):
        return replace(summary, edited_files=edited)
    model, source, *_ = [*receipt.job.split(" "), ""]
    if source != job[1] or found.get(task.written[0]) != receipt.output_hashes[0]:
        return None
    if model != job[0]:
        return replace(summary, outdated_files=(str(task.written[0]),))
    is_done = receipt.job == " ".join(job) and list(found.values()) == receipt.output_hashes
    is_logged = log is None or receipt.logged is None or log.holds(receipt.logged)
    return summary if is_done and is_logged and len(found) == len(task.written) else None


def _prepared(path: Path) -> Path:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {path.parent}: {error.strerror}.") from None
    check_table_output(path, [])
    return path


def _file_hash(path: Path) -> str:
    with open_input(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
