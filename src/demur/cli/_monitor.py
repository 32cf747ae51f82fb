"""`demur monitor`."""

from typing import Annotated, Any

from typer import Exit, Option

from demur.cli._options import Json
from demur.cli._printing import print_table, printable
from demur.cli._review import StoreLocation
from demur.common.errors import notices

_ALARM_STATUS, _UNTESTED_STATUS = 3, 4


def monitor(
    store: StoreLocation,
    max_error: Annotated[
        float | None,
        Option(
            metavar="E",
            help="The promised error among accepted rows. The default is each model's guarantee.",
        ),
    ] = None,
    period: Annotated[str, Option(metavar="SPAN", help="day, week or month.")] = "week",
    as_json: Json = False,
    report: Annotated[
        str | None, Option(metavar="FILE", help="Also write the figures as an HTML page.")
    ] = None,
    acknowledge: Annotated[
        str | None,
        Option(metavar="NAME", help="End the present alarm on the record, with a name and reason."),
    ] = None,
) -> None:
    """Watch the logged models. The status is 3 if a promise is broken, and 4 if it is untested.

    The alarm rests on answered spot checks. Run it as often as you like: while a model keeps its
    promise, the chance that it ever raises an alarm is at most 5%.

    Example: demur monitor log.db --max-error 0.05 --report monitor.html
    """
    from demur import review
    from demur.review.monitoring import wording

    span: Any = period
    monitoring = review.monitor(
        store, max_error=max_error, period=span, report=report, acknowledge=acknowledge
    )
    if report is not None:
        notices.info("Wrote %s.", report)
    if as_json:
        print(monitoring.model_dump_json(indent=2))
    elif not monitoring.models:
        print("The log holds no decisions yet.")
    else:
        print(wording.headline(monitoring))
        for model in monitoring.models:
            print("\n" + printable(wording.title(model)))
            print_table(wording.header(model, period), wording.rows(model))
            lines = *wording.remarks(model), wording.verdict(model), *wording.breach(model)
            print(*map(printable, lines), sep="\n")
        if reviewers := wording.reviewer_rows(monitoring):
            print()
            print_table(wording.REVIEWERS_HEADER, reviewers)
        for line in wording.team_remarks(monitoring):
            print(line)
    if monitoring.alarm or monitoring.untested:
        raise Exit(_ALARM_STATUS if monitoring.alarm else _UNTESTED_STATUS)
