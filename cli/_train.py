"""`demur train`."""

from contextlib import suppress
from typing import Annotated, Literal

from typer import Option

from demur._errors import notices
from demur._files import check_output
from demur._losses import LINKS
from demur.cli._inspect import print_card
from demur.cli._options import (
    Cost,
    DataFile,
    Decimal,
    Delimiter,
    Encoding,
    Names,
    NumericOnly,
    RejectLabel,
    csv_format,
)
from demur.cli._printing import showing_progress

Columns = list[str] | None


def train(
    data: DataFile,
    target: Annotated[str, Option(metavar="COL", help="The column that holds the class.")],
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE", help="The model file to write.")
    ] = "model.onnx",
    cost: Cost = None,
    max_reject: Annotated[
        float | None, Option(metavar="R", help="Pick the cost that rejects at most this share.")
    ] = None,
    loss: Annotated[str, Option(metavar="NAME", help=f"{', '.join(LINKS)}.")] = "ce",
    preset: Annotated[
        str, Option(metavar="NAME", help="fast, standard, best or paper.")
    ] = "standard",
    beta: Annotated[
        str | None, Option(metavar="B", help="For APC and MPC: a number, acc, rej or mean.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same model.")] = 0,
    numeric: Annotated[Columns, Option(metavar="COL", help="Read as numbers. Repeatable.")] = None,
    categorical: Annotated[
        Columns, Option(metavar="COL", help="Read as categories. Repeatable.")
    ] = None,
    ignore: Annotated[Columns, Option(metavar="COL", help="Leave out. Repeatable.")] = None,
    group: Annotated[
        str | None, Option(metavar="COL", help="Keep rows that share this value in one fold.")
    ] = None,
    time: Annotated[
        str | None, Option(metavar="COL", help="Validate on later rows than are trained on.")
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
) -> None:
    """Train on a table, and write one ONNX file that can reject.

    The default cost is 0.1.

    Example: demur train claims.csv --target outcome --cost 0.1 -o model.onnx
    """
    check_output(output, [data, holdout[1] if holdout else None])
    csv = csv_format(delimiter, decimal, encoding, names)
    from demur.train import fit  # noqa: I001  first, since its extra includes the other
    from demur.export import to_onnx

    with showing_progress("Training", as_share=True) as progress:
        trained = fit(
            data,
            target,
            cost=cost,
            max_reject=max_reject,
            loss=loss,
            preset=preset,
            beta=_number_or_name(beta),
            seed=seed,
            numeric=numeric or (),
            categorical=categorical or (),
            ignore=ignore or (),
            group=group,
            time=time,
            holdout=holdout,
            reject_label=reject_label,
            device=device,
            csv=csv,
            progress=progress,
        )
        to_onnx(trained, output, numeric_only=numeric_only)
    print_card(trained.card)
    notices.info("Wrote %s.", output)


def _number_or_name(text: str | None) -> float | str | None:
    with suppress(ValueError):
        return text and float(text)
    return text
