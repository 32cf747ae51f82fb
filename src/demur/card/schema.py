"""The card: everything about a model that is not its graph, stored inside the ONNX file."""

import json
from collections.abc import Sequence
from typing import Literal, Self

from pydantic import Field, ValidationError, model_validator

from demur.card.columns import MISSING_MARKERS, Familiar, Kind, NumberStyle, Profile
from demur.card.links import Link
from demur.card.promises import Guarantee, Recalibration, Rule, Shortlist
from demur.card.record import Record
from demur.card.training import Period, Training, Validation
from demur.common.errors import InputError, notices, quoted

FORMAT = 2
METADATA_KEY = "demur"


class Card(Record):
    """What a model reads, what it answers and how it was made. docs/onnx.md lists the keys.

    Attributes:
        had_empty: whether each categorical column had an empty cell in training, where known.
        cost: the threshold in force, unless a stake column gives each row its own.
        review_cost: the price of a review over that of a mistake, where `cost` was set apart from
            it, as by tuning. Every row is then decided at `cost`, unless `keeps_prices`.
        keeps_prices: `cost` is only a ceiling on the cost that a row's own stake gives it.
        class_costs: a ceiling on the cost of the rows with each of these best guesses.
        rule_columns: those at the end of `numbers` and `categories` that only rules read.
        steered_error: the error among accepted rows at which `renew` aims. It is no guarantee.
        topic_columns: the text columns in which a text can be off topic, and so unfamiliar.
        max_reject: the review budget for which `cost` was picked.
        typical: common values of each column, with which the reasons compare a row.
        parent: the hash of the model that this one was rebuilt from or trained like.
    """

    format: int = 1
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
    reviewer_error: float = Field(default=0, ge=0, lt=1)
    keeps_prices: bool = False
    class_costs: dict[str, float] = {}
    accept_only: list[str] = []
    always_review: list[Rule] = []
    rule_columns: list[str] = []
    loss: str | None = None
    link: Link
    class_prior: list[float] | None = None
    adjusted_prior: list[float] | None = None
    cost_matrix: list[list[float]] | None = None
    unfamiliar: Literal["reject", "accept"] = "reject"
    familiar: dict[str, Familiar] = {}
    topic_columns: list[str] = []
    typical: dict[str, list[float | str | None]] = {}
    profile: dict[str, Profile] = {}

    guarantee: Guarantee | None = None
    max_reject: float | None = None
    steered_error: float | None = None
    shortlist: Shortlist | None = None
    recalibration: Recalibration | None = None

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

    @property
    def has_rules(self) -> bool:
        return bool(self.always_review or self.accept_only)

    @property
    def oldest_format(self) -> int:
        """The lowest format whose readers decide rightly with this model, and rebuild it whole."""
        needs_2 = (
            self.has_rules,
            self.class_costs,
            self.reviewer_error,
            self.recalibration,
            self.steered_error,
            self.keeps_prices and self.stake_column,
            self.guarantee and self.guarantee.class_errors,
        )
        return 2 if any(needs_2) else 1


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
            return _upgraded(Card.model_validate(fields))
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


def _upgraded(card: Card) -> Card:
    """All that differs in the cards of earlier releases, apart from keys that have a default."""
    left_out = card.training.left_out if card.training else {}
    groups = [name for name, why in left_out.items() if why == "the group"]
    return card.model_copy(update={"group": groups[0]}) if groups and not card.group else card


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
