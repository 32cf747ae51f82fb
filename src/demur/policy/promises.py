"""What a model promises: a guarantee, an aim, a review budget and a shortlist."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

from demur.card.promises import Guarantee, Shortlist
from demur.card.schema import Card


@dataclass(frozen=True)
class Promise:
    """A bound on the error among some of the accepted rows.

    Attributes:
        best_guess: the bound is for the rows accepted as this class. None is all classes.
        column, value: it is for the rows with this value in this column. None is all rows.
        is_guaranteed: it has passed a test. Otherwise it is an aim.
    """

    max_error: float
    best_guess: str | None = None
    column: str | None = None
    value: str | None = None
    is_guaranteed: bool = False


@dataclass(frozen=True)
class Aim:
    """The bounds that `renew` steers towards. The fields mean what they do in a `Guarantee`."""

    max_error: float | None = None
    class_errors: dict[str, float] = field(default_factory=dict)
    by: str | None = None
    segments: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.max_error or self.class_errors)


@dataclass(frozen=True)
class Promises:
    """All that tuning or renewing has promised."""

    guarantee: Guarantee | None = None
    aim: Aim = field(default_factory=Aim)
    max_reject: float | None = None
    shortlist: Shortlist | None = None

    @classmethod
    def of(cls, card: Card) -> Self:
        aim = Aim(
            card.steered_error, card.steered_class_errors, card.steered_by, card.steered_segments
        )
        return cls(card.guarantee, aim, card.max_reject, card.shortlist)

    def card_keys(self) -> dict[str, Any]:
        return {
            "guarantee": self.guarantee,
            "max_reject": self.max_reject,
            "shortlist": self.shortlist,
            "steered_error": self.aim.max_error,
            "steered_class_errors": self.aim.class_errors,
            "steered_by": self.aim.by,
            "steered_segments": self.aim.segments,
        }

    @property
    def names(self) -> list[str]:
        """What messages call the promises that are made."""
        named = {
            "guarantee": self.guarantee,
            "review budget": self.max_reject,
            "aim": self.aim,
            "shortlist": self.shortlist,
        }
        return [name for name, promise in named.items() if promise]

    @property
    def max_error(self) -> float | None:
        """The error among all accepted rows that is guaranteed, or else aimed at."""
        return (self.guarantee and self.guarantee.max_error) or self.aim.max_error

    @property
    def concern_errors(self) -> bool:
        return bool(self.guarantee or self.aim)

    @property
    def pick_a_cost(self) -> bool:
        """Whether the threshold is there to keep a promise, so that new prices must not undo it."""
        return bool(self.concern_errors or self.max_reject)

    def error_bounds(self) -> list[Promise]:
        """Return every bound on the error: the guaranteed ones, and then the other aims."""
        guaranteed = _bounds(self.guarantee) if self.guarantee else []
        aimed = [promise for promise in _bounds(self.aim) if promise not in guaranteed]
        return [replace(promise, is_guaranteed=True) for promise in guaranteed] + aimed

    def without_guarantee(self) -> Self:
        """Return these promises with each bound of the guarantee as an aim."""
        if self.guarantee is None:
            return self
        tested, aim = self.guarantee, self.aim
        segmented = tested if tested.by else aim
        merged = Aim(
            max_error=aim.max_error or tested.max_error,
            class_errors=tested.class_errors | aim.class_errors,
            by=segmented.by,
            segments=segmented.segments,
        )
        return replace(self, guarantee=None, aim=merged)

    def voided(self) -> Self:
        """Return what is left once rows are decided otherwise, which is only the aims."""
        return replace(self.without_guarantee(), max_reject=None, shortlist=None)

    def with_class_names(self, new_name: Callable[[str], str | None]) -> Self:
        """Return these promises with each class renamed, or dropped where its new name is None."""
        guarantee = self.guarantee
        if guarantee and guarantee.class_errors:
            guarantee = guarantee.replace(
                class_errors=by_new_name(guarantee.class_errors, new_name)
            )
        aim = replace(self.aim, class_errors=by_new_name(self.aim.class_errors, new_name))
        return replace(self, guarantee=guarantee, aim=aim or Aim())


def by_new_name(
    limits: dict[str, float], new_name: Callable[[str], str | None]
) -> dict[str, float]:
    """Return limits by class under new names. Classes that are merged keep the lower limit."""
    renamed: dict[str, float] = {}
    for name, limit in limits.items():
        if (new := new_name(name)) is not None:
            renamed[new] = min(limit, renamed.get(new, limit))
    return renamed


def _bounds(promised: Guarantee | Aim) -> list[Promise]:
    """Each bound, overall or for a class, applies to all rows and again in every segment."""
    whole = [Promise(error, name) for name, error in promised.class_errors.items()]
    if promised.max_error:
        whole.insert(0, Promise(promised.max_error))
    return whole + [
        replace(promise, column=promised.by, value=value)
        for promise in whole
        for value in promised.segments
    ]
