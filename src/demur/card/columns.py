"""The card's records of each column."""

from pydantic import field_validator

from demur.card.record import Record

MISSING_MARKERS = (
    *("", "?", "-", ".", "NA", "N/A", "n/a", "na", "#N/A", "<NA>"),
    *("NaN", "nan", "NULL", "null", "None", "\\N"),
)


class Familiar(Record):
    """The values of one column that do not make a row unfamiliar.

    Attributes:
        days_after: for a date, the fewest and the most days by which it follows each other date.
    """

    low: float | None = None
    high: float | None = None
    missing: bool = True
    new_category: bool = True
    days_after: dict[str, tuple[float, float]] = {}


class Kind(Record):
    """What a column is, where that is more than a number or a category.

    Attributes:
        name: "text", "date" or "quantity" for a column that travels as raw text in `categories`,
            and "code" for one that is read both as a number and as a category.
        spelling: a date's pattern as in strftime, or the unit of a quantity.
        decimal: the decimal mark of a quantity.
        years: the first and last year of a date in training, which settle one of two digits.
        zone: the offset from UTC to which times are brought, such as "-05:00". If it is empty,
            training had none, and a time with one is unfamiliar. If None, offsets are passed over.
        zone_names: the offset that training settled for an abbreviation of several zones, such
            as CST. An empty offset is the training times' own clock. Any other such abbreviation
            is unfamiliar. If None, they are read as in North America and Britain.
    """

    name: str
    spelling: str = ""
    decimal: str = "."
    years: tuple[int, int] | None = None
    zone: str | None = None
    zone_names: dict[str, str] | None = None

    @field_validator("name")
    @classmethod
    def _is_known(cls, name: str) -> str:
        if name not in ("number", "category", "code", "quantity", "date", "text"):
            raise ValueError(f"this demur does not know the kind {name!r}, so upgrade it")
        return name


class NumberStyle(Record):
    """How training wrote one numeric column, which settles a cell such as 5.668.

    `smallest` and `largest` are magnitudes, without 0. A mark is empty if none was seen. A
    `duration` is in seconds.
    """

    smallest: float = 0
    largest: float = 0
    whole: bool = False
    decimal: str = ""
    thousands: str = ""
    duration: bool = False


class Profile(Record):
    """How a column's training values fell into bins."""

    rows: int
    edges: list[float] = []
    levels: list[str] = []
    shares: list[float]
