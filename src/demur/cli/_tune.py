"""`demur tune`."""

import json
from typing import Annotated

from typer import Option

from demur.cli._evaluate import Group, print_summary
from demur.cli._options import (
    DataFile,
    Json,
    MistakePrice,
    ModelFile,
    ReviewerError,
    ReviewPrice,
    StakeColumn,
    Target,
    Weight,
    reading_options,
)
from demur.cli._printing import as_flag
from demur.common.errors import notices
from demur.common.files import check_output
from demur.tables.dialect import CsvFormat


@reading_options()
def tune(
    model: ModelFile,
    data: DataFile,
    max_error: Annotated[
        list[str] | None,
        Option(
            metavar="[CLASS=]E",
            help="Guarantee this error among accepted rows, or those of one class. Repeatable.",
        ),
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
    weight: Weight = None,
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
    reviewer_error: ReviewerError = None,
    target: Target = None,
    as_json: Json = False,
    *,
    csv: CsvFormat,
) -> None:
    """Pick the cost that meets an error target or a review budget.

    Example: demur tune model.onnx held-out.csv --max-error 0.02 -o tuned.onnx
    """
    import demur
    from demur.assess.certifying import CannotCertify
    from demur.assess.results import tuning_summary

    if output is not None:
        check_output(output, [data])
    loaded = demur.load(model)
    try:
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
            reviewer_error=reviewer_error,
            target=target,
            group=group,
            by=by,
            weight=weight,
            csv=csv,
        )
    except CannotCertify as error:
        if as_json:
            figures = {"can_certify": error.can_certify, "more_rows": error.more_rows}
            print(
                json.dumps({"guarantee": None, "error": error.worded(as_flag), **figures}, indent=2)
            )
        raise
    if output is not None:
        from demur.export import rebuild

        rebuild(loaded, output, tuning=tuning)
        notices.info("Wrote %s.", output)
    if as_json:
        print(tuning.model_dump_json(indent=2))
    else:
        print_summary(tuning_summary(tuning))
