"""The contract of POST /answers."""

from typing import Annotated

from msgspec import Meta

from demur.serve._http.bodies import MAX_ROWS, Body, must_be


class Answer(Body):
    """The true class of a decision, or of every decision that has this `id` of the user's."""

    answer: str | float | int | bool
    decision_id: str | None = None
    id: str | int | None = None

    def __post_init__(self) -> None:
        if (self.decision_id is None) == (self.id is None):
            raise ValueError("An answer needs either `decision_id` or `id`")


class Answers(Body):
    """All are logged, or none. Another answer by the same reviewer corrects their first."""

    answers: Annotated[list[Answer], Meta(max_length=MAX_ROWS)]
    by: Annotated[str, must_be("text", "The reviewer. Without a name, all count as one.")] = ""
    truth: Annotated[bool, must_be("true or false", "Real outcomes outrank opinions.")] = False


class Answered(Body, omit_defaults=True):
    """How many cases got this reviewer's first answer, another one, and the same one again."""

    new: int
    corrected: int
    unchanged: int
    unknown: Annotated[int, Meta(description="Real outcomes whose ID is not in the log.")] = 0
