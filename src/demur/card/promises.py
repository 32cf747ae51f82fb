"""The card's records of rules, promises and a recalibration."""

from collections.abc import Sequence
from typing import Literal

from demur.card.record import Record

LEAST_DOUBT = 1e-6  # a confidence is kept this far from 0 and 1 when its log odds are taken


class Rule(Record):
    """A row goes to review, at any cost, where `column` compares so with `value`.

    A missing number meets every rule, since nothing shows that its row is exempt. Only `!=` has a
    list as its value, and is then met by a cell that is none of them.
    """

    column: str
    comparison: Literal[">", ">=", "<", "<=", "==", "!="]
    value: float | str | list[float] | list[str]

    @property
    def values(self) -> Sequence[float | str]:
        return self.value if isinstance(self.value, list) else [self.value]

    @property
    def takes_other_spellings(self) -> bool:
        return self.comparison == "==" and isinstance(self.value, str)

    def __str__(self) -> str:
        texts = [value if isinstance(value, str) else f"{value:.15g}" for value in self.values]
        return f"{self.column} {self.comparison} {', '.join(texts)}"


class Guarantee(Record):
    """With probability `confidence`, at most `max_error` of the accepted rows are wrong.

    Attributes:
        class_errors: the same among the accepted rows with each of these best guesses.
        cost: the card's, when it was certified.
        rows, rows_hash: the labelled rows that certified it.
        groups: how many independent groups those rows were, if fewer than the rows.
        group: the column that grouped them. The error then weighs each group equally.
        days: on how many days those rows were, if the test allowed for a day's rows being alike.
        by, segments: a column, and those of its values in each of which the guarantee holds.
        small_segments: its values with too few rows, for which nothing is promised on their own.
    """

    max_error: float | None
    class_errors: dict[str, float] = {}
    confidence: float
    cost: float
    rows: int
    rows_hash: str
    group: str | None = None
    groups: int | None = None
    days: int | None = None
    by: str | None = None
    segments: list[str] = []
    small_segments: list[str] = []


class Shortlist(Record):
    """The classes with at least `min_probability` hold the true one for `coverage` of the rows
    that are rejected at `cost`. `rows` rejected rows calibrated it."""

    coverage: float
    min_probability: float
    cost: float
    rows: int


class Recalibration(Record):
    """The confidence's log odds become `slope` times them, plus `intercept`, less `off_topic`
    times the row's novelty."""

    slope: float
    intercept: float
    off_topic: float = 0
