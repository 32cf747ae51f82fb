"""The card: everything about a model that is not its graph, stored inside the ONNX file."""

import json
from collections.abc import Sequence
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from demur._errors import InputError, notices, quoted
from demur._losses import Link

FORMAT = 1
METADATA_KEY = "demur"

MISSING_MARKERS = (
    *("", "?", "-", ".", "NA", "N/A", "n/a", "na", "#N/A", "<NA>"),
    *("NaN", "nan", "NULL", "null", "None", "\\N"),
)


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="ignore", allow_inf_nan=False, defer_build=True)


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


class Training(_Record):
    """How the model was trained. `left_out` gives the reason for each unused column."""

    rows: int
    preset: str
    seed: int
    choices: dict[str, float | str] = {}
    left_out: dict[str, str] = {}
    influence: dict[str, float] = {}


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


class Card(_Record):
    """What a model reads, what it answers and how it was made. docs/onnx.md lists the keys."""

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

    cost: float = Field(ge=0, le=1)
    cost_is_fixed: bool = False
    loss: str | None = None
    link: Link
    class_prior: list[float] | None = None
    adjusted_prior: list[float] | None = None
    cost_matrix: list[list[float]] | None = None
    unfamiliar: Literal["reject", "accept"] = "reject"
    familiar: dict[str, Familiar] = {}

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
