"""`demur tune`."""

from typing import Annotated

from typer import Option

from demur.cli._evaluate import Group, print_summary
from demur.cli._options import (
    DataFile,
    Json,
    MistakePrice,
    ModelFile,
    ReviewPrice,
    StakeColumn,
    Target,
    reading_options,
)
from demur.common.errors import notices
from demur.common.files import check_output
from demur.tables.dialect import CsvFormat


@reading_options()
def tune(
    model: ModelFile,
    data: DataFile,
    max_error: Annotated[
        float | None, Option(metavar="E", help="Guarantee this error among accepted rows.")
    ] = None,
    confidence: Annotated[
        float, Option(metavar="P", help="The probability that the guarantee holds.")
    ] = 0.95,
    max_reject: Annotated[
        float | None, Option(metavar="R", help="Reject at most this share. Needs no labels.")
    ] = None,
    shortlist: Annotated[
        float | None,
        Option(
            metavar="P", help="List classes for each rejected row, with the true one this often."
        ),
    ] = None,
    by: Annotated[
        str | None,
        Option(metavar="COL", help="Guarantee the error for each of this column's values."),
    ] = None,
    group: Group = None,
    output: Annotated[
        str | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write the model with that cost and its promises.",
        ),
    ] = None,
    review_price: ReviewPrice = None,
    mistake_price: MistakePrice = None,
    stake_column: StakeColumn = None,
    target: Target = None,
    as_json: Json = False,
    *,
    csv: CsvFormat,
) -> None:
    """Pick the cost that meets an error target, a review budget or both.

    Example: demur tune model.onnx held-out.csv --max-error 0.02 -o tuned.onnx
    """
    import demur
    from demur.assess.results import tuning_summary

    if output is not None:
        check_output(output, [data])
    loaded = demur.load(model)
    tuning = demur.tune(
        loaded,
        data,
        max_error=max_error,
        max_reject=max_reject,
        confidence=confidence,
        shortlist=shortlist,
        review_price=review_price,
        mistake_price=mistake_price,
        stake_column=stake_column,
        target=target,
        group=group,
        by=by,
        csv=csv,
    )
    if output is not None:
        from demur.export import rebuild

        rebuild(loaded, output, tuning=tuning)
        notices.info("Wrote %s.", output)
    if as_json:
        print(tuning.model_dump_json(indent=2))
    else:
        print_summary(tuning_summary(tuning))
