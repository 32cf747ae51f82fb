"""`demur train`."""

from contextlib import suppress
from typing import Annotated, Literal

from typer import Argument, Option

from demur.card.links import LINKS
from demur.cli._inspect import print_card, print_policy
from demur.cli._options import (
    Cost,
    Decimal,
    Delimiter,
    Encoding,
    MistakePrice,
    Names,
    NumericOnly,
    RejectLabel,
    ReviewPrice,
    Sheet,
    StakeColumn,
    csv_format,
)
from demur.cli._printing import showing_progress
from demur.common.errors import notices
from demur.common.files import check_output, replacing

Columns = list[str] | None


def train(
    data: Annotated[
        list[str], Argument(metavar="DATA...", help="One or more tables, or - for standard input.")
    ],
    target: Annotated[
        str | None, Option(metavar="COL", help="The column that holds the class.")
    ] = None,
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE", help="The model file to write.")
    ] = "model.onnx",
    cost: Cost = None,
    max_reject: Annotated[
        float | None, Option(metavar="R", help="Pick the cost that rejects at most this share.")
    ] = None,
    review_price: ReviewPrice = None,
    mistake_price: MistakePrice = None,
    stake_column: StakeColumn = None,
    loss: Annotated[
        str | None, Option(metavar="NAME", help=f"{', '.join(LINKS)}. The default is ce.")
    ] = None,
    preset: Annotated[
        str | None, Option(metavar="NAME", help="fast, standard (the default), best or paper.")
    ] = None,
    beta: Annotated[
        str | None, Option(metavar="B", help="For APC and MPC: a number, acc, rej or mean.")
    ] = None,
    seed: Annotated[
        int | None, Option(metavar="N", help="On one CPU, a seed always gives the same model.")
    ] = None,
    numeric: Annotated[Columns, Option(metavar="COL", help="Read as numbers. Repeatable.")] = None,
    categorical: Annotated[
        Columns, Option(metavar="COL", help="Read as categories. Repeatable.")
    ] = None,
    text: Annotated[Columns, Option(metavar="COL", help="Read as free text. Repeatable.")] = None,
    date: Annotated[Columns, Option(metavar="COL", help="Read as dates. Repeatable.")] = None,
    ignore: Annotated[Columns, Option(metavar="COL", help="Leave out. Repeatable.")] = None,
    day_first: Annotated[
        bool | None,
        Option("--day-first/--month-first", help="For 01/02/2024, if no other date settles it."),
    ] = None,
    group: Annotated[
        str | None, Option(metavar="COL", help="Keep rows that share this value in one fold.")
    ] = None,
    time: Annotated[
        str | None, Option(metavar="COL", help="Validate on later rows than are trained on.")
    ] = None,
    weight: Annotated[
        str | None, Option(metavar="COL", help="How many rows each stands for; 1 where absent.")
    ] = None,
    like: Annotated[
        str | None,
        Option(metavar="OLD.onnx", help="Keep this model's target, roles, prices and options."),
    ] = None,
    holdout: Annotated[
        tuple[float, str] | None,
        Option(metavar="FRACTION FILE", help="Set rows aside for evaluate and tune."),
    ] = None,
    reject_label: RejectLabel = None,
    numeric_only: NumericOnly = False,
    device: Annotated[Literal["auto", "cpu", "cuda"], Option(help="Where to train.")] = "auto",
    delimiter: Delimiter = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    names: Names = None,
    sheet: Sheet = None,
) -> None:
    """Train on a table, and write one ONNX file that can reject.

    The default cost is 0.1.

    Example: demur train claims.csv --target outcome --cost 0.1 -o model.onnx
    """
    arguments = dict(locals())
    check_output(output, [*data, holdout[1] if holdout else None])
    for name in "data", "output", "delimiter", "decimal", "encoding", "names", "sheet":
        del arguments[name]
    arguments["csv"] = csv_format(delimiter, decimal, encoding, names, sheet)
    from demur.train._fit import checked_options, write_holdout
    from demur.train._steps import train

    options = checked_options(data, arguments | {"beta": _number_or_name(beta)})
    with showing_progress("Training", as_share=True) as progress:
        trained, held_out = train(data, options, progress)
        content = trained._content()
    with replacing(output) as file:  # neither file is replaced unless both could be written
        file.write(content)
        file.flush()
        write_holdout(options, held_out)
    if trained.card.review_price is not None:
        print_policy(trained.card)
    print_card(trained.card)
    notices.info("Wrote %s.", output)


def _number_or_name(text: str | None) -> float | str | None:
    with suppress(ValueError):
        return text and float(text)
    return text
