"""What `renew` reports. The names are those of its JSON."""

from typing import Literal

from demur.review.account.results import State
from demur.review.results import LogResult

Action = Literal["keep", "certify", "steer", "promote", "wait", "undo"]


class Step(LogResult):
    """One thing that was found, done or left undone, with the reason in a sentence or two."""

    name: Literal[
        "verdicts",
        "promise",
        "classes",
        "challenger",
        "recalibrate",
        "steer",
        "certify",
        "replace",
        "alarm",
    ]
    done: bool
    words: str


class Renewal(LogResult):
    """The outcome of one run.

    Attributes:
        model: the hash of the file as it was.
        state: of that file's promises, as `monitor` gives it. None after an undo.
        status: the command's exit status. It is 3 if a broken promise is left unanswered or a
            target cannot be held, and 4 if it is not known whether the promises hold.
        successor: the hash of the file that replaces it, or would. None if it stays.
        changed: whether the file on disk is now another.
        target_is_held: false if no useful share of rows can be accepted at `max_error`, and None
            if that is not known.
        guaranteed: the file that results has a guarantee.
        accepted_share, estimated_error: of the latest rows, under the policy that results.
        spot_checks_needed: about how many a guarantee would take, if there is none.
    """

    model: str
    action: Action
    state: State | None = None
    status: int = 0
    successor: str | None = None
    changed: bool = False
    new_verdicts: int = 0
    max_error: float | None = None
    target_is_held: bool | None = None
    promoted: bool = False
    guaranteed: bool = False
    accepted_share: float | None = None
    estimated_error: float | None = None
    spot_checks_needed: int | None = None
    steps: list[Step]
