"""Scores one file of many into a file of its own, unless an earlier run has done just that."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import BaseModel

from demur._batch.job import Options, Summary
from demur._batch.stream import score_stream
from demur._errors import InputError
from demur._files import open_input, replacing
from demur._runner import Runner


@dataclass(frozen=True)
class FilePart:
    source: Path
    output: Path
    rejects: Path | None

    @property
    def written(self) -> list[Path]:
        return [self.output, self.rejects] if self.rejects else [self.output]

    @property
    def receipt(self) -> Path:
        return self.output.with_name(f".{self.output.name}.done")


class _Receipt(BaseModel):
    """Lies beside a finished output, and says from what it was made."""

    job: str
    output_hashes: list[str]
    summary: Summary


def score_part(runner: Runner, part: FilePart, options: Options, n_threads: int) -> Summary:
    job = f"{runner.content_hash} {_file_hash(part.source)} {options}"
    with suppress(OSError, ValueError):  # no receipt, a damaged one, or an output that is gone
        receipt = _Receipt.model_validate_json(part.receipt.read_bytes())
        if receipt.job == job and receipt.output_hashes == list(map(_file_hash, part.written)):
            return replace(receipt.summary, skipped_files=1)
    for path in part.written:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make the folder {path.parent}: {error.strerror}.") from None
    summary = score_stream(
        runner, [part.source], part.output, part.rejects, options, n_threads=n_threads
    )
    receipt = _Receipt(job=job, output_hashes=list(map(_file_hash, part.written)), summary=summary)
    with replacing(part.receipt) as file:
        file.write(receipt.model_dump_json().encode())
    return summary


def _file_hash(path: Path) -> str:
    with open_input(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
