"""Arguments and options that several commands share."""

import csv
import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer import Argument, Option

from demur.tables.dialect import CsvFormat

ModelFile = Annotated[str, Argument(metavar="MODEL", help="A model file that demur wrote.")]
DataFile = Annotated[
    str,
    Argument(
        metavar="DATA", help="A CSV, Excel, JSON Lines or Parquet table, or - for standard input."
    ),
]
Cost = Annotated[
    float | None,
    Option(metavar="C", help="The price of a rejection over the price of a mistake, from 0 to 1."),
]
ReviewPrice = Annotated[
    float | None,
    Option(
        metavar="P", help="The price of one review, in money. Needs a mistake price or a stake."
    ),
]
MistakePrice = Annotated[
    float | None, Option(metavar="Q", help="The price of one mistake, in money.")
]
StakeColumn = Annotated[
    str | None, Option(metavar="COL", help="The column with each row's own price of a mistake.")
]
ReviewerError = Annotated[
    float | None, Option(metavar="E", help="How often a review is wrong, from 0 to 1.")
]
Log = Annotated[
    str | None,
    Option(metavar="STORE", help="Log each decision to a SQLite file or a postgresql:// URL."),
]
IdColumn = Annotated[
    str | None, Option("--id", metavar="COL", help="The column with your own ID, for the log.")
]
Keep = Annotated[
    list[str] | None,
    Option(metavar="COL", help="Log this column too, unseen by reviewers. Repeatable."),
]
SpotCheck = Annotated[
    float | None,
    Option(metavar="R", help="The share of accepted rows to spot-check. 0.05 with a guarantee."),
]
Target = Annotated[
    str | None, Option(metavar="COL", help="The label column, if it is not the model's own.")
]
Weight = Annotated[
    str | None, Option(metavar="COL", help="The column with how many rows each stands for.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
RejectLabel = Annotated[str | None, Option(metavar="WORD", help="The word for a rejection.")]
NumericOnly = Annotated[
    bool, Option("--numeric-only", help="One float32 input, for runtimes without strings.")
]
Delimiter = Annotated[
    str | None, Option(metavar="CHAR", help="The CSV delimiter, or 'tab'. Detected if not given.")
]
Decimal = Annotated[
    str | None, Option(metavar="CHAR", help="The decimal mark, . or , for numbers such as 1,234.")
]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="The text encoding, if it is not UTF-8.")
]
Names = Annotated[
    str | None, Option(metavar="A,B,C", help="The column names of a file with no header row.")
]
Sheet = Annotated[
    str | None, Option(metavar="NAME", help="The sheet of a workbook that has several.")
]
DayFirst = Annotated[
    bool | None, Option("--day-first/--month-first", help="How to read dates such as 01/02/2024.")
]


_READING = {
    "delimiter": Delimiter,
    "decimal": Decimal,
    "encoding": Encoding,
    "names": Names,
    "sheet": Sheet,
    "day_first": DayFirst,
}
Command = Callable[..., None]


def reading_options(*only: str) -> Callable[[Command], Command]:
    """Turns a command's keyword `csv` into an option for each field of `CsvFormat`, or for some."""
    offered = {name: _READING[name] for name in only or _READING}

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**given: Any) -> None:
            stated = {name: given.pop(name) for name in offered}
            if stated.get("delimiter") in ("tab", "\\t"):
                stated["delimiter"] = "\t"
            if stated.get("names") is not None:
                stated["names"] = split_names(stated["names"])
            command(**given, csv=CsvFormat(**stated))

        own = dict(inspect.signature(command).parameters)
        like = own.pop("csv").replace(default=None)
        added = [like.replace(name=name, annotation=kind) for name, kind in offered.items()]
        vars(run)["__signature__"] = inspect.Signature([*own.values(), *added])
        return run

    return decorate


def split_names(names: str) -> list[str]:
    """A list that is written like a row of a CSV file."""
    return [name.strip() for name in next(csv.reader([names], skipinitialspace=True), [])]
