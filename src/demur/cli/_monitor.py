"""`demur monitor`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from demur.cli._options import Json
from demur.cli._printing import print_table, printable
from demur.cli._review import StoreLocation
from demur.common.errors import notices

if TYPE_CHECKING:
    from demur.review import Monitoring


def monitor(
    store: StoreLocation,
    max_error: Annotated[
        float | None,
        Option(
            metavar="E",
            help="The promised error among accepted rows. The default is each model's own.",
        ),
    ] = None,
    period: Annotated[str, Option(metavar="SPAN", help="day, week or month.")] = "week",
    by: Annotated[
        str | None,
        Option(metavar="COL", help="Also give the account for each value of a logged column."),
    ] = None,
    as_json: Json = False,
    report: Annotated[
        str | None, Option(metavar="FILE", help="Also write the figures as an HTML page.")
    ] = None,
    acknowledge: Annotated[
        str | None,
        Option(metavar="NAME", help="End the present alarm on the record, with a name and reason."),
    ] = None,
) -> None:
    """Say whether each promise holds.

    The status is 0 if so, 3 if one is broken, and 4 if it is not known.

    The alarm rests on answered spot checks. Run it as often as you like: while a model keeps its
    promise, the chance that it ever raises an alarm is at most 5%.

    Example: demur monitor log.db --max-error 0.05 --report monitor.html
    """
    from demur import review

    span: Any = period
    monitoring = review.monitor(
        store, max_error=max_error, period=span, by=by, report=report, acknowledge=acknowledge
    )
    if report is not None:
        notices.info("Wrote %s.", report)
    if as_json:
        print(monitoring.model_dump_json(indent=2))
    elif not monitoring.models:
        print("The log holds no decisions yet.")
    else:
        _print_figures(monitoring)
    raise Exit(monitoring.status)


def _print_figures(monitoring: "Monitoring") -> None:
    from demur.review.monitoring import wording

    print(wording.headline(monitoring))
    for model in monitoring.models:
        print("\n" + printable(wording.title(model)))
        print_table(wording.header(model, monitoring.period), wording.rows(model))
        if monitoring.by is not None:
            print()
            print_table(wording.segments_header(monitoring.by), wording.segment_rows(model))
        findings = [line for _, lines in wording.findings(model) for line in lines]
        print(*map(printable, [*wording.remarks(model), *findings]), sep="\n")
    if reviewers := wording.reviewer_rows(monitoring):
        print()
        print_table(wording.REVIEWERS_HEADER, reviewers)
    for line in wording.team_remarks(monitoring):
        print(printable(line))
    if monitoring.next_command:
        print(f"\n{wording.next_step(monitoring)}\n{printable(monitoring.next_command)}")
