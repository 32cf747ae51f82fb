"""How rows are to be scored."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from demur.card.schema import Card
from demur.policy.money import priced
from demur.runtime.runner import Runner
from demur.tables.dialect import CsvFormat

if TYPE_CHECKING:
    from demur.log.scoring import ScoringLog


@dataclass(frozen=True, kw_only=True)
class ScoringSettings:
    """The arguments of `demur.score` that shape an output. Its repr goes into a receipt."""

    cost: float | None
    cost_column: str | None
    review_price: float | None
    mistake_price: float | None
    stake_column: str | None
    probabilities: bool
    explain: int
    audit: bool
    bad_rows: Literal["stop", "reject"]
    verbatim: bool
    csv: CsvFormat
    log: str | None = field(repr=False)  # a URL may hold a password
    id_column: str | None
    spot_check: float | None

    def policy(self, card: Card) -> Card:
        """The card by which rows are decided."""
        return priced(
            card,
            cost=self.cost,
            review_price=self.review_price,
            mistake_price=self.mistake_price,
            stake_column=self.stake_column,
        )

    def open_log(self, runner: Runner) -> AbstractContextManager["ScoringLog | None"]:
        if self.log is None:
            return nullcontext()
        from demur.log.scoring import ScoringLog

        return ScoringLog(
            self.log,
            runner.content_hash,
            self.policy(runner.card),
            id_column=self.id_column,
            spot_check=self.spot_check,
        )
