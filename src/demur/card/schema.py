"""The card: everything about a model that is not its graph, stored inside the ONNX file."""

import json
from collections.abc import Sequence
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError, model_validator

from demur.card.links import Link
from demur.common.errors import InputError, notices, quoted

FORMAT = 1
METADATA_KEY = "demur"

MISSING_MARKERS = (
    *("", "?", "-", ".", "NA", "N/A", "n/a", "na", "#N/A", "<NA>"),
    *("NaN", "nan", "NULL", "null", "None", "\\N"),
)


class _Record(BaseModel):
    # Keys that a later demur or a user has added are kept, so that a rewritten file has them too.
    model_config = ConfigDict(frozen=True, extra="allow", allow_inf_nan=False, defer_build=True)


class Outcome(_Record):
    """What happens to labelled rows at one cost."""

    cost: float
    risk: float
    reject_rate: float
    accepted_accuracy: float | None


class Validation(_Record):
    """What was measured on rows that the network did not train on.

    `error_rate` is the risk of never rejecting.
    """

    rows: int
    split: Literal["random", "group", "time"]
    error_rate: float
    costs: list[Outcome]


class Fingerprints(_Record):
    """A sample of the training rows, by which a table that holds some of them is recognised.

    Attributes:
        hashes: of the rows' inputs, in hexadecimal and parted by spaces.
        chance: about how likely a new row is to equal any given one of them.
    """

    hashes: str = Field(pattern=r"^[0-9a-f]{1,12}( [0-9a-f]{1,12})*$")
    chance: float = Field(ge=0)


class Training(_Record):
    """How the model was trained.

    Attributes:
        options: the keyword arguments of `fit` with which the training can be repeated.
        left_out: the reason for each unused column.
    """

    rows: int
    preset: str
    seed: int
    options: dict[str, JsonValue] = {}
    choices: dict[str, float | str] = {}
    left_out: dict[str, str] = {}
    influence: dict[str, float] = {}
    fingerprints: Fingerprints | None = None


class Familiar(_Record):
    """The values of one column that do not make a row unfamiliar."""

    low: float | None = None
    high: float | None = None
    missing: bool = True
    new_category: bool = True


class Kind(_Record):
    """What a column is, where that is more than a number or a category.

    Attributes:
        name: "text", "date" or "quantity" for a column that travels as raw text in `categories`,
            and "code" for one that is read both as a number and as a category.
        spelling: a date's pattern as in strftime, or the unit of a quantity.
        decimal: the decimal mark of a quantity.
    """

    name: str
    spelling: str = ""
    decimal: str = "."


class NumberStyle(_Record):
    """How training wrote one numeric column, which settles a cell such as 5.668.

    `smallest` and `largest` are magnitudes, without 0. A mark is empty if none was seen.
    """

    smallest: float = 0
    largest: float = 0
    whole: bool = False
    decimal: str = ""
    thousands: str = ""


class Profile(_Record):
    """How a column's training values fell into bins."""

    rows: int
    edges: list[float] = []
    levels: list[str] = []
    shares: list[float]


class Period(_Record):
    """The earliest and latest value of a date column in the training rows, as ISO 8601."""

    column: str
    first: str
    last: str


class Guarantee(_Record):
    """With probability `confidence`, at most `max_error` of the rows accepted at `cost` are wrong.

    Attributes:
        rows, rows_hash: the labelled rows that certified it.
        groups: how many independent groups those rows were, if fewer than the rows.
        group: the column that grouped them. The error then weighs each group equally.
        by, segments: a column, and those of its values in each of which the guarantee holds.
        small_segments: its values with too few rows, for which nothing is promised on their own.
    """

    max_error: float
    confidence: float
    cost: float
    rows: int
    rows_hash: str
    group: str | None = None
    groups: int | None = None
    by: str | None = None
    segments: list[str] = []
    small_segments: list[str] = []


class Shortlist(_Record):
    """The classes with at least `min_probability` hold the true one for `coverage` of the rows
    that are rejected at `cost`. `rows` rejected rows calibrated it."""

    coverage: float
    min_probability: float
    cost: float
    rows: int


class Card(_Record):
    """What a model reads, what it answers and how it was made. docs/onnx.md lists the keys.

    Attributes:
        had_empty: whether each categorical column had an empty cell in training, where known.
        cost: the threshold in force, unless a stake column gives each row its own.
        review_cost: the price of a review over that of a mistake, where `cost` was set apart from
            it, as by tuning. Every row is then decided at `cost`, whatever its stake.
        max_reject: the review budget for which `cost` was picked.
        typical: common values of each column, with which the reasons compare a row.
        parent: the hash of the model that this one was rebuilt from or trained like.
    """

    format: int = FORMAT
    interface: Literal["table", "numeric", "tensor"] = "table"
    target: str
    classes: list[str] = Field(min_length=2)
    reject_label: str

    numbers: list[str] = []
    categories: list[str] = []
    known_categories: dict[str, list[str]] = {}
    kinds: dict[str, Kind] = {}
    missing_markers: list[str] = list(MISSING_MARKERS)
    needs_float64: list[str] = []
    number_styles: dict[str, NumberStyle] = {}
    had_empty: dict[str, bool] = {}

    cost: float = Field(ge=0, le=1)
    cost_is_fixed: bool = False
    review_cost: float | None = Field(default=None, ge=0, le=1)
    review_price: float | None = Field(default=None, ge=0)
    mistake_price: float | None = Field(default=None, gt=0)
    stake_column: str | None = None
    loss: str | None = None
    link: Link
    class_prior: list[float] | None = None
    adjusted_prior: list[float] | None = None
    cost_matrix: list[list[float]] | None = None
    unfamiliar: Literal["reject", "accept"] = "reject"
    familiar: dict[str, Familiar] = {}
    typical: dict[str, list[float | str | None]] = {}
    profile: dict[str, Profile] = {}

    guarantee: Guarantee | None = None
    max_reject: float | None = None
    shortlist: Shortlist | None = None

    demur_version: str | None = None
    parent: str | None = None
    group: str | None = None
    period: Period | None = None
    data_hash: str | None = None
    validation: Validation | None = None
    training: Training | None = None

    @model_validator(mode="after")
    def _knows_each_categorical_column(self) -> Self:
        if not self.known_categories.keys() >= set(self.categories):
            raise ValueError("known_categories must have an entry for each of categories")
        return self


def kind_of(card: Card, column: str) -> str:
    """One of "number", "category", "code", "text", "date" and "quantity"."""
    if column in card.kinds:
        return card.kinds[column].name
    return "category" if column in card.known_categories else "number"


def demur_version() -> str:
    from importlib.metadata import version  # slow to import, and scoring never needs it

    return version("demur")


def parse_card(text: str | None, origin: str) -> Card:
    """The card stored in the file called `origin`, where `text` is None if it has none."""
    if text is None:
        raise InputError(
            f"{origin} is an ONNX file but not a demur model: it has no card. "
            "`demur export` adds a rejector and a card to a classifier of your own."
        )
    try:
        fields = json.loads(text)
        if fields["format"] <= FORMAT:
            return Card.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise InputError(f"{origin} has a damaged card: {where}: {first['msg']}.") from None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{origin} has a damaged card: it is not JSON with a format.") from None
    raise InputError(
        f"{origin} has format {fields['format']}, and this demur reads up to format {FORMAT}. "
        "Upgrade demur to open it."
    )


def choose_reject_label(classes: Sequence[str], wanted: str | None = None) -> str:
    """The word for a rejection, which is never the name of a class."""
    if wanted is not None:
        if wanted in classes or not wanted.strip():
            raise InputError(
                f"the reject label must be a word that is not a class, got {quoted(wanted)}."
            )
        return wanted
    taken = {name.casefold() for name in classes}
    label = "abstain" if "reject" in taken else "reject"
    while label in taken:
        label += "_"
    if label != "reject":
        notices.warning("A class is called 'reject', so a rejection is called %s.", quoted(label))
    return label
