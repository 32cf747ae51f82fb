"""The JSON bodies of POST /predict and of /cost."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, UnsetType

from demur.runtime.decisions import Contribution
from demur.serve._http.bodies import MAX_ROWS, Body, must_be

MAX_VALUES = 1_000_000  # probabilities in a response, or cells whose effect is measured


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
    reason: Literal["", "uncertain", "unfamiliar", "unreadable", "rule"]
    detail: str
    cost: Annotated[Share | None, Meta(description="Null if the row's stake is unreadable.")]
    guaranteed: Annotated[
        bool | UnsetType,
        Meta(description="If the model has a guarantee: whether it was decided as certified."),
    ] = UNSET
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


class NewCost(Body):
    """The cost for requests that name none."""

    cost: Annotated[Share, must_be("a number between 0 and 1")]


class Cost(Body):
    """The cost for requests that name none, and what set it."""

    cost: Share
    source: Literal["put", "start", "card"]
    guaranteed: Annotated[
        bool | UnsetType, Meta(description="If the model has a guarantee: whether it covers this.")
    ] = UNSET
    stake_column: Annotated[
        str | UnsetType, Meta(description="If set, each row's cost comes from this column instead.")
    ] = UNSET


class Error(Body):
    error: str
