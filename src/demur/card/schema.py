"""The card: everything about a model that is not its graph, stored inside the ONNX file.

Its keys come in parts, and are stored as one flat JSON object. To add a key, add a line with a
default to the part that it belongs to. docs/onnx.md describes every key.
"""

import json
from collections.abc import Sequence
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from demur.card.columns import MISSING_MARKERS, Familiar, Kind, NumberStyle, Profile
from demur.card.links import Link
from demur.card.promises import Guarantee, Recalibration, Rule, Shortlist
from demur.card.record import Record
from demur.card.training import Period, Training, Validation
from demur.common.errors import InputError, notices, quoted

FORMAT = 3
METADATA_KEY = "demur"
MAX_LINEAGE = 200


class ColumnKeys(Record):
    """The columns that a model reads, and what training learnt about them.

    Attributes:
        rule_columns: those that only the policy reads. They end `numbers` and `categories`.
        had_empty: whether each categorical column had an empty cell in training, where known.
        topic_columns: the text columns in which a text can be off topic, and so unfamiliar.
        typical: common values of each column, the baseline when a decision is explained.
    """

    interface: Literal["table", "numeric", "tensor"] = "table"
    numbers: list[str] = []
    categories: list[str] = []
    rule_columns: list[str] = []
    known_categories: dict[str, list[str]] = {}
    kinds: dict[str, Kind] = {}
    missing_markers: list[str] = list(MISSING_MARKERS)
    needs_float64: list[str] = []
    number_styles: dict[str, NumberStyle] = {}
    had_empty: dict[str, bool] = {}
    familiar: dict[str, Familiar] = {}
    topic_columns: list[str] = []
    typical: dict[str, list[float | str | None]] = {}
    profile: dict[str, Profile] = {}

    @model_validator(mode="after")
    def _knows_each_categorical_column(self) -> Self:
        if not self.known_categories.keys() >= set(self.categories):
            raise ValueError("known_categories must have an entry for each of categories")
        return self

    @property
    def columns(self) -> list[str]:
        """The names of the columns, in the order of the inputs. A model of tensors has none."""
        return self.numbers + self.categories


class ClassKeys(Record):
    """The classes that a model answers with, and how its scores are read.

    Attributes:
        renamed_classes: today's name for each name that a class had earlier.
        score_classes: after classes are merged, the class to which each score belongs.
        cost_is_fixed: it was trained for one cost, so its scores are no probabilities.
    """

    target: str
    classes: list[str] = Field(min_length=2)
    reject_label: str
    renamed_classes: dict[str, str] = {}
    score_classes: list[str] = []
    class_prior: list[float] | None = None
    loss: str | None = None
    link: Link
    cost_is_fixed: bool = False

    @property
    def has_probabilities(self) -> bool:
        return not self.cost_is_fixed

    def current_class(self, name: str) -> str:
        """Return today's name for a class. A name that was never changed is returned as it is."""
        return self.renamed_classes.get(name, name)


class CostKeys(Record):
    """The policy's prices and threshold. Read and write them through `Policy`.

    Attributes:
        cost: what a program passes to the graph to get this policy.
        review_cost: the price of a review over that of a mistake, if `cost` differs from it.
        keeps_prices: `cost` is only a ceiling on the cost that the prices give a row.
        cost_is_stated: the user gave `cost` in place of the prices, and steering did not choose it.
        class_costs: a ceiling on the cost of the rows with each of these best guesses.
    """

    cost: float = Field(ge=0, le=1)
    review_cost: float | None = Field(default=None, ge=0, le=1)
    review_price: float | None = Field(default=None, ge=0)
    mistake_price: float | None = Field(default=None, gt=0)
    stake_column: str | None = None
    reviewer_error: float = Field(default=0, ge=0, lt=1)
    keeps_prices: bool = False
    cost_is_stated: bool = False
    class_costs: dict[str, float] = {}


class RejectorKeys(Record):
    """The rest of the policy. A change to any of these keys changes how rows are decided.

    Such a change voids a guarantee. A key's `title` is its name in that message.
    """

    adjusted_prior: list[float] | None = Field(default=None, title="the prior")
    cost_matrix: list[list[float]] | None = Field(default=None, title="the cost matrix")
    recalibration: Recalibration | None = Field(default=None, title="the recalibration")
    unfamiliar: Literal["reject", "accept"] = Field(
        default="reject", title="the rule for unfamiliar rows"
    )
    always_review: list[Rule] = Field(default=[], title="a rule")
    accept_only: list[str] = Field(default=[], title="the list of accepted classes")
    retired_classes: list[str] = Field(default=[], title="the list of retired classes")


class PromiseKeys(Record):
    """What is guaranteed or aimed at. Read and write these through `Promises`.

    Attributes:
        max_reject: the review budget for which `cost` was picked.
        steered_error: the error among accepted rows at which `renew` aims. It is no guarantee.
        steered_class_errors: the same among the accepted rows with each of these best guesses.
        steered_by, steered_segments: a column, and the values in each of which the aims apply.
    """

    guarantee: Guarantee | None = None
    max_reject: float | None = None
    shortlist: Shortlist | None = None
    steered_error: float | None = None
    steered_class_errors: dict[str, float] = {}
    steered_by: str | None = None
    steered_segments: list[str] = []


class ProvenanceKeys(Record):
    """Where a model came from, and what was measured then.

    Attributes:
        parent: the hash of the file that this one was rebuilt from, or that was given as `like`.
        lineage: the hashes of the parent's own ancestors, the nearest first.
    """

    format: int = 1
    demur_version: str | None = None
    parent: str | None = None
    lineage: list[str] = []
    group: str | None = None
    period: Period | None = None
    data_hash: str | None = None
    validation: Validation | None = None
    training: Training | None = None

    @property
    def ancestors(self) -> list[str]:
        """The hashes of the files that this one descends from, the nearest first."""
        return [self.parent, *self.lineage] if self.parent else []


class Card(ProvenanceKeys, PromiseKeys, RejectorKeys, CostKeys, ColumnKeys, ClassKeys):
    """What a model reads, answers and promises, and how it was made. docs/onnx.md has the keys."""

    @model_validator(mode="after")
    def _policy_fits_the_classes(self) -> Self:
        if not {*self.class_costs, *self.accept_only, *self.score_classes} <= set(self.classes):
            raise ValueError("class_costs, accept_only and score_classes must name classes")
        matrix = self.cost_matrix or []
        by_class = filter(None, [self.adjusted_prior, matrix, *matrix])
        if any(len(values) != len(self.classes) for values in by_class):
            raise ValueError("adjusted_prior and cost_matrix must have an entry for each class")
        return self

    def part(self, keys: type[Record]) -> dict[str, Any]:
        """Return the values of one part, such as `RejectorKeys`, by key."""
        return {key: getattr(self, key) for key in keys.model_fields}

    def as_child_of(self, parent: "Card", parent_hash: str) -> Self:
        """Return this card for a file that is made from the file with that card and hash."""
        return self.replace(parent=parent_hash, lineage=parent.ancestors[: MAX_LINEAGE - 1])

    @property
    def has_rules(self) -> bool:
        return bool(self.always_review or self.accept_only or self.retired_guesses)

    @property
    def retired_guesses(self) -> list[str]:
        """The retired classes that the model still has, since it was trained before that."""
        return [name for name in self.retired_classes if name in self.classes]

    @property
    def oldest_format(self) -> int:
        """The lowest format whose readers decide rightly with this model, and lose no key."""
        has_list = any(isinstance(rule.value, list) for rule in self.always_review)
        names_zones = any(kind.zone_names for kind in self.kinds.values())
        # Formats 1 and 2 assume that a file with an aim includes the reviewers' error in `cost`.
        is_unpicked = self.review_cost is None or self.cost_is_stated
        adds_error = self.steered_error and self.reviewer_error and is_unpicked
        if has_list or names_zones or adds_error or self.score_classes or self.retired_guesses:
            return 3
        needs_2 = (
            self.has_rules,
            self.rule_columns,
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
    """Return the card of the file called `origin`. `text` is None if the file has none."""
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
        where = ".".join(map(str, first["loc"])) or "card"
        raise InputError(f"{origin} has a damaged card: {where}: {first['msg']}.") from None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{origin} has a damaged card: it is not JSON with a format.") from None
    raise InputError(
        f"{origin} has format {fields['format']}, and this demur reads up to format {FORMAT}. "
        "Upgrade demur to open it."
    )


def _upgraded(card: Card) -> Card:
    """Fill in `group`, which the first release recorded only among the unused columns."""
    left_out = card.training.left_out if card.training else {}
    groups = [name for name, why in left_out.items() if why == "the group"]
    return card.replace(group=groups[0]) if groups and not card.group else card


def choose_reject_label(classes: Sequence[str], wanted: str | None = None) -> str:
    """Return the word for a rejection, which is never the name of a class."""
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
