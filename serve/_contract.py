"""The JSON bodies of the service's own routes, and their limits.

These classes check requests, write responses and give the OpenAPI document its schemas.
"""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from demur.runtime.decisions import Contribution

MAX_BODY_BYTES = 16 << 20
MAX_ROWS = 10_000
MAX_VALUES = 1_000_000  # probabilities in a response, or cells whose effect is measured


def must_be(rule: str, description: str = "", **bounds: Any) -> Meta:
    """A field's `rule` is what a refusal says of it, and starts its description."""
    whole = f"{rule[0].upper()}{rule[1:]}. {description}".strip()
    return Meta(description=whole, extra={"rule": rule}, **bounds)


Cell = float | int | str | bool | None
Share = Annotated[float, Meta(ge=0, le=1)]
Explain = Annotated[
    Annotated[int, Meta(ge=0)] | None,
    must_be("a whole number", "So many columns that most moved a row go in its `because`."),
]
BadRows = Annotated[
    Literal["stop", "reject"],
    must_be('"stop" or "reject"', "A bad row fails the request, or is rejected as unreadable."),
]


class Body(Struct, forbid_unknown_fields=True):
    pass


class PredictRequest(Body):
    """Rows to decide."""

    rows: Annotated[list[Any], must_be(f"a list of at most {MAX_ROWS:,} rows", max_length=MAX_ROWS)]
    cost: Annotated[
        Share | list[Share] | None,
        must_be("a number or one for each row", "The price of a review over that of a mistake."),
    ] = None
    probabilities: Annotated[bool, must_be("true or false", "Adds each class's.")] = False
    explain: Explain = None
    bad_rows: BadRows = "stop"


class Result(Body, gc=False):
    """One row's decision, with the fields of a scored file."""

    prediction: str
    rejected: bool
    best_guess: str
    confidence: Share
    reason: Literal["", "uncertain", "unfamiliar", "unreadable"]
    detail: str
    cost: Annotated[Share | None, Meta(description="Null if the row's stake is unreadable.")]
    decision_id: Annotated[str | UnsetType, Meta(description="If there is a log.")] = UNSET
    shortlist: Annotated[list[str] | UnsetType, Meta(description="If the model has one.")] = UNSET
    because: list[Contribution] | UnsetType = UNSET
    probabilities: dict[str, Share] | UnsetType = UNSET
    unknown_categories: Annotated[
        list[str] | UnsetType, Meta(description="Any columns whose category training did not see.")
    ] = UNSET


class PredictResponse(Body):
    """A result for each row, in order."""

    results: list[Result]
    cost: Annotated[Share | None, Meta(description="Null if each row has its own.")]
    model: Annotated[str, Meta(description="The content hash of the model that decided.")]
    absent_columns: Annotated[
        list[str] | UnsetType, Meta(description="Any that no row had, which counted as missing.")
    ] = UNSET


class NewCost(Body):
    """The cost for requests that name none."""

    cost: Annotated[Share, must_be("a number between 0 and 1")]


class Cost(Body):
    """The cost for requests that name none, and what set it."""

    cost: Share
    source: Literal["put", "start", "card"]
    stake_column: Annotated[
        str | UnsetType, Meta(description="If set, each row's cost comes from this column instead.")
    ] = UNSET


class Answer(Body):
    """The true class of a decision, or of every decision that has this `id` of the user's."""

    answer: str | float | int | bool
    decision_id: str | None = None
    id: str | int | None = None

    def __post_init__(self) -> None:
        if (self.decision_id is None) == (self.id is None):
            raise ValueError("An answer needs either `decision_id` or `id`")


class Answers(Body):
    """All are logged, or none. Another answer for a decision corrects the first."""

    answers: Annotated[list[Answer], Meta(max_length=MAX_ROWS)]
    by: Annotated[str, must_be("text", "Who gives these answers.")] = "POST /answers"


class Answered(Body):
    """How many decisions got their first answer, another one, and the same one again."""

    new: int
    corrected: int
    unchanged: int


class Error(Body):
    error: str
