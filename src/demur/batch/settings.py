"""How rows are to be scored."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from demur.batch.capacity import Allocation
from demur.log.location import LogLocation
from demur.policy.policy import Policy
from demur.runtime.runner import Runner
from demur.tables.dialect import CsvFormat

if TYPE_CHECKING:
    from demur.log.scoring import ScoringLog


@dataclass(frozen=True, kw_only=True)
class ScoringSettings:
    """The arguments of `demur.score` that shape an output. Its repr goes into a receipt."""

    policy: Policy
    cost_column: str | None
    probabilities: bool
    explain: int
    audit: bool
    bad_rows: Literal["stop", "reject"]
    verbatim: bool
    csv: CsvFormat
    log: LogLocation | None = field(repr=False)
    id_column: str | None
    spot_check: float | None
    keep: tuple[str, ...] = ()
    capacity: int | None = field(default=None, repr=False)
    allocation: Allocation | None = field(default=None, repr=False)

    def open_log(self, runner: Runner) -> AbstractContextManager["ScoringLog | None"]:
        if self.log is None:
            return nullcontext()
        from demur.log.scoring import ScoringLog

        lowered = self.allocation.spot_check if self.allocation else None
        return ScoringLog(
            self.log,
            runner.content_hash,
            self.policy,
            id_column=self.id_column,
            spot_check=self.spot_check if lowered is None else lowered,
            keep=self.keep,
        )
