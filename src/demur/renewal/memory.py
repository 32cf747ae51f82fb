"""What one run of `renew` leaves on the log's record for the next."""

from typing import Literal

from pydantic import ConfigDict, Field

from demur.card.promises import Recalibration
from demur.card.record import Record
from demur.review.account.files import Files

UNCHANGED = Recalibration(slope=1, intercept=0)


class Trial(Record):
    """A file that was fixed at one moment, and is tested in the shadow on the cases that follow.

    Attributes:
        kind: "threshold" is the live model at a stricter threshold than its aim needs.
        after: the serial of the last decision before it was fixed.
        number: it is the n-th since the last guarantee, which sets how strong its test must be.
    """

    kind: Literal["threshold", "challenger"]
    file: str
    after: int
    number: int


class Memory(Record):
    """What is known about one live file.

    Attributes:
        verdicts, rows: how many its history had at the last renewal.
        target: the overall error that it aimed at.
        tried: how many verdicts it had when a challenger was last trained.
        trained_until: its model may have been trained on any case up to this decision.
        recalibration: what was fitted when its model was promoted. Later fits begin from that.
        n_trials: how many have begun since the last guarantee.
    """

    model_config = ConfigDict(extra="ignore")

    verdicts: int = 0
    rows: int = 0
    target: float | None = None
    tried: int = 0
    trained_until: int = 0
    recalibration: Recalibration = UNCHANGED
    target_is_held: bool = True
    trials: list[Trial] = Field(default_factory=list)
    n_trials: int = 0

    @property
    def next_trial(self) -> int:
        """The next trial's number. Number 1 is that of the file that `renew` began with."""
        return max(self.n_trials, 1) + 1


def recall(files: Files, live: str) -> Memory:
    """Return the latest memory on record for this file.

    A renewal that was undone counts as far as its verdicts, or the next run would only repeat it.
    """
    by_file = dict[str | None, Memory]()
    latest = live
    for event in files.events:
        if event.kind in ("renewed", "kept"):
            by_file[event.successor] = Memory.model_validate(event.facts["memory"])
        elif event.kind == "undone" and event.model in by_file:
            undone, restored = by_file[event.model], by_file.get(event.successor, Memory())
            by_file[event.successor] = restored.replace(
                verdicts=undone.verdicts,
                rows=undone.rows,
                target=undone.target,
                tried=undone.tried,
                n_trials=max(undone.n_trials, restored.n_trials),
            )
        if event.successor in by_file and event.successor in files.twins(live):
            latest = str(event.successor)
    memory = by_file.get(latest, Memory())
    # A twin's trials may have other names for the classes.
    return memory if latest == live else memory.replace(trials=[])
