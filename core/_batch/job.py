"""What a scoring job is asked to do, and what it reports."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from demur._table.dialect import CsvFormat


@dataclass(frozen=True, kw_only=True)
class Options:
    cost: float
    cost_column: str | None
    probabilities: bool
    audit: bool
    bad_rows: Literal["stop", "reject"]
    verbatim: bool
    csv: CsvFormat | None


@dataclass(frozen=True, kw_only=True)
class Summary:
    """What `demur.score` did.

    Attributes:
        rejected: the number of rejected rows for each reason.
        unknown_categories: for each column, the cells whose category training did not see.
        empty_rows: rows of nothing but delimiters, which were passed over.
        skipped_files: files that an earlier run had finished. Their rows are counted too.
    """

    rows: int = 0
    accepted: int = 0
    rejected: Counter[str] = field(default_factory=Counter)
    unknown_categories: Counter[str] = field(default_factory=Counter)
    empty_rows: int = 0
    skipped_files: int = 0

    def __add__(self, other: "Summary") -> "Summary":
        return Summary(**{name: mine + getattr(other, name) for name, mine in vars(self).items()})
