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
        kind: a threshold is the live model with a margin below its aim.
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
        """The first trial is always the file that `renew` began with."""
        return max(self.n_trials, 1) + 1


def recall(files: Files, live: str) -> Memory:
    """Return the latest memory on record for this file.

    A renewal that was undone counts as far as its verdicts, or the next run would only repeat it.
    """
    memory, twins = Memory(), files.twins(live)
    made = {}
    for event in files.events:
        if event.kind in ("renewed", "kept"):
            made[event.successor] = found = Memory.model_validate(event.facts["memory"])
            if event.successor == live:
                memory = found
            elif event.successor in twins:  # its trials may have other names for the classes
                memory = found.replace(trials=[])
        elif event.kind == "undone" and event.successor == live and event.model in made:
            undone = made[event.model]
            memory = memory.replace(
                verdicts=undone.verdicts,
                rows=undone.rows,
                target=undone.target,
                tried=undone.tried,
                n_trials=max(undone.n_trials, memory.n_trials),
            )
    return memory
