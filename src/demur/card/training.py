"""The card's records of how a model was trained, and of what was measured then."""

from typing import Literal, Self

from pydantic import Field, JsonValue, model_validator

from demur.card.record import Record

_HASHES = r"^([0-9a-f]{1,12}( [0-9a-f]{1,12})*)?$"


class Outcome(Record):
    """What happens to labelled rows at one cost."""

    cost: float
    risk: float
    reject_rate: float
    accepted_accuracy: float | None


class Curve(Record):
    """The validation rows that each of some rising costs accepts, and the wrong ones of those."""

    costs: list[float] = Field(min_length=1)
    accepted: list[int]
    wrong: list[int]

    @model_validator(mode="after")
    def _has_counts_for_each_cost(self) -> Self:
        if not len(self.costs) == len(self.accepted) == len(self.wrong):
            raise ValueError("accepted and wrong must have an entry for each of costs")
        return self


class Validation(Record):
    """What was measured on rows that the network did not train on.

    Attributes:
        error_rate: the risk of never rejecting.
        curve, class_curves: of all rows, and by best guess. `tune` plans its test from them.
    """

    rows: int
    split: Literal["random", "group", "time"]
    error_rate: float
    costs: list[Outcome]
    curve: Curve | None = None
    class_curves: dict[str, Curve] = {}


class Fingerprints(Record):
    """A sample of the training rows, by which a table that holds some of them is recognised.

    Attributes:
        hashes: of the rows' inputs, in hexadecimal and parted by spaces.
        chance: about how likely a new row is to equal any given one of them.
        is_rounded: whether the numbers were rounded before they were hashed.
    """

    hashes: str = Field(pattern=r"^[0-9a-f]{1,12}( [0-9a-f]{1,12})*$")
    chance: float = Field(ge=0)
    is_rounded: bool = False


class TrainingTexts(Record):
    """What is kept of the training rows' long texts, as hashes in the form of `Fingerprints`.

    Attributes:
        recurring_columns: those whose texts recur by nature, and so make no row a near-copy.
        boilerplate: of the texts that so many rows shared that they make none either.
        hashes: of a sample of the other texts, by which near-copies of training rows are found.
        distinct: how many of those other texts there were.
    """

    recurring_columns: list[str] = []
    boilerplate: str = Field(pattern=_HASHES)
    hashes: str = Field(pattern=_HASHES)
    distinct: int = Field(ge=0)

    def boilerplate_keys(self) -> list[int]:
        return [int(text, 16) for text in self.boilerplate.split()]


class Training(Record):
    """How the model was trained.

    Attributes:
        options: the keyword arguments of `fit` with which the training can be repeated.
        text_model_revision: its commit on Hugging Face, or for a folder a hash of its weights.
        has_default_cost: no cost was given, so an error target may replace it.
        left_out: the reason for each unused column.
    """

    rows: int
    preset: str
    seed: int
    options: dict[str, JsonValue] = {}
    text_model_revision: str | None = None
    has_default_cost: bool = False
    choices: dict[str, float | str] = {}
    left_out: dict[str, str] = {}
    influence: dict[str, float] = {}
    fingerprints: Fingerprints | None = None
    texts: TrainingTexts | None = None

    @property
    def has_text_model(self) -> bool:
        return "text_model" in self.options


class Period(Record):
    """The earliest and latest value of a date column in the training rows, as ISO 8601.

    Attributes:
        matters: what training found by itself: that a day's rows are alike, or that later rows
            differ from earlier ones.
        day_correlation: between the residuals of two rows of one day, where that is clearly above
            0.
    """

    column: str
    first: str
    last: str
    matters: Literal["days", "time"] | None = None
    day_correlation: float = 0
