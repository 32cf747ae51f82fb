"""What `renew` reports. The names are those of its JSON."""

from typing import Literal

from demur.review.monitoring.results import LogResult


class Step(LogResult):
    """One thing that was done or left undone, with the reason in a sentence or two."""

    name: Literal["verdicts", "challenger", "recalibrate", "steer", "certify", "replace", "alarm"]
    done: bool
    words: str


class Renewal(LogResult):
    """The outcome of one run.

    Attributes:
        model: the hash of the file as it was.
        successor: that of the file which replaces it, or would in a dry run. None if it stays.
        changed: whether the file on disk is now another.
        target_is_held: false if no useful share of rows can be accepted at `max_error`.
        accepted_share, estimated_error: of the latest rows, under the policy that results.
        spot_checks_needed: about how many a guarantee would take, if there is none.
    """

    model: str
    successor: str | None = None
    changed: bool = False
    new_verdicts: int = 0
    max_error: float | None = None
    target_is_held: bool = True
    promoted: bool = False
    guaranteed: bool = False
    accepted_share: float | None = None
    estimated_error: float | None = None
    spot_checks_needed: int | None = None
    steps: list[Step]
