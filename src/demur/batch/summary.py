"""What scoring reports."""

from collections import Counter
from dataclasses import dataclass, field

from demur.common.notebook import as_html


@dataclass(frozen=True, kw_only=True)
class Summary:
    """What `demur.score` did.

    Attributes:
        rejected: the number of rejected rows for each reason.
        overflow: the accepted rows that would have been rejected, had there been the capacity.
        outside_guarantee: the rows that a model with a guarantee decided at another cost than it
            was certified for, or as overflow.
        unknown_categories: for each column, the cells whose category training did not see.
        empty_rows: rows of nothing but delimiters, which were left out.
        skipped_files: files that were not scored again. Their rows are counted as they were then.
        edited_files: outputs that were kept because someone else has written to them.
        outdated_files: outputs that were kept although another model decided them.
    """

    rows: int = 0
    accepted: int = 0
    rejected: Counter[str] = field(default_factory=Counter)
    overflow: int = 0
    outside_guarantee: int = 0
    unknown_categories: Counter[str] = field(default_factory=Counter)
    empty_rows: int = 0
    skipped_files: int = 0
    edited_files: tuple[str, ...] = ()
    outdated_files: tuple[str, ...] = ()

    def __add__(self, other: "Summary") -> "Summary":
        return Summary(**{name: mine + getattr(other, name) for name, mine in vars(self).items()})

    def _repr_html_(self) -> str:
        return as_html(
            "Summary", {name: value for name, value in vars(self).items() if value != ()}
        )
