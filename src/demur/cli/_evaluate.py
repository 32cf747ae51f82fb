"""`demur evaluate`."""

import textwrap
from typing import TYPE_CHECKING, Annotated

from typer import Option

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
from demur.cli._printing import print_table, printable
from demur.common.errors import notices
from demur.tables.dialect import CsvFormat

if TYPE_CHECKING:
    from demur.assess.results import Section

Group = Annotated[
    str | None,
    Option(
        metavar="COL",
        help="A column whose rows are not independent, such as a customer. By default training's.",
    ),
]


@reading_options()
def evaluate(
    model: ModelFile,
    data: DataFile,
    cost: Annotated[
        list[float] | None,
        Option(metavar="C", help="A cost to measure at, in place of the model's. Repeatable."),
    ] = None,
    review_price: ReviewPrice = None,
    mistake_price: MistakePrice = None,
    stake_column: StakeColumn = None,
    reviewer_error: ReviewerError = None,
    target: Target = None,
    group: Group = None,
    by: Annotated[
        str | None, Option(metavar="COL", help="Break every figure down by this column's values.")
    ] = None,
    weight: Weight = None,
    against: Annotated[
        str | None, Option(metavar="OLD.onnx", help="Another model to compare with, as it runs.")
    ] = None,
    report: Annotated[
        str | None, Option(metavar="FILE", help="Also write an offline HTML report.")
    ] = None,
    as_json: Json = False,
    *,
    csv: CsvFormat,
) -> None:
    """Measure a model on labelled rows that it was not trained on.

    With prices, from the model or given here, it gives the bill in money.

    Example: demur evaluate model.onnx held-out.csv --by region --report report.html
    """
    import demur
    from demur.assess.results import evaluation_summary

    evaluation = demur.evaluate(
        model,
        data,
        cost=cost,
        review_price=review_price,
        mistake_price=mistake_price,
        stake_column=stake_column,
        reviewer_error=reviewer_error,
        target=target,
        group=group,
        by=by,
        weight=weight,
        against=against,
        report=report,
        csv=csv,
    )
    if as_json:
        print(evaluation.model_dump_json(indent=2))
    else:
        print_summary(evaluation_summary(evaluation))
    if report is not None:
        notices.info("Wrote %s.", report)


def print_summary(sections: "list[Section]") -> None:
    for at, section in enumerate(sections):
        if at and (section.rows or sections[at - 1].rows):
            print()
        print(textwrap.fill(printable(section.text), 100, break_on_hyphens=False))
        if section.rows:
            print_table(list(section.rows[0]), [list(row.values()) for row in section.rows])
