"""`demur review` and its commands."""

from collections.abc import Iterator
from typing import Annotated, Any

from typer import Argument, Option, Typer

from demur.cli._options import Json, reading_options
from demur.cli._printing import printable
from demur.common.errors import notices
from demur.tables.dialect import CsvFormat

StoreLocation = Annotated[
    str, Argument(metavar="STORE", help="The log: a SQLite file or a postgresql:// URL.")
]
_Output = Annotated[
    str | None,
    Option(
        "--output",
        "-o",
        metavar="FILE",
        help="A .csv, .xlsx, .jsonl or .parquet file. The default is CSV on standard output.",
    ),
]

review = Typer(
    help="Hand out, answer, trace and export the cases in a log.",
    epilog="Example: demur review queue log.db -o queue.xlsx --limit 200",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@review.command()
def queue(
    store: StoreLocation,
    output: _Output = None,
    limit: Annotated[int | None, Option(metavar="N", help="Write at most this many.")] = None,
    by: Annotated[
        str | None, Option(metavar="NAME", help="Who it is for. They hold these cases for a day.")
    ] = None,
) -> None:
    """Write the open cases for a reviewer to fill in.

    Those where a review saves most come first. Spot checks are mixed in, and are not marked.

    Example: demur review queue log.db -o queue.xlsx --limit 200
    """
    import demur.review

    queued = demur.review.queue(store, _file(output), limit=limit, by=by)
    notices.info("Wrote %s of %s open cases.", f"{queued.cases:,}", f"{queued.backlog:,}")


@review.command()
@reading_options("delimiter", "encoding", "sheet")
def answer(
    store: StoreLocation,
    file: Annotated[
        str, Argument(metavar="FILE", help="A table with the columns decision_id and answer.")
    ],
    by: Annotated[
        str | None, Option(metavar="NAME", help="Who answered. Without it, all count as one.")
    ] = None,
    truth: Annotated[
        bool, Option("--truth", help="These are real outcomes, which outrank opinions.")
    ] = False,
    id_column: Annotated[
        str | None, Option("--id", metavar="COL", help="The column of IDs, if it is not found.")
    ] = None,
    new_class: Annotated[
        list[str] | None,
        Option(metavar="CLASS", help="Accept a class that the model does not know. Repeatable."),
    ] = None,
    *,
    csv: CsvFormat,
) -> None:
    """Store the answers in a file, all or none.

    A row with no answer stays open, and "none of these" is an answer. A reviewer who answers a case
    again corrects their own answer.

    Example: demur review answer log.db queue.xlsx --by ana
    """
    import demur.review

    done = demur.review.answer(
        store, file, by=by, truth=truth, id_column=id_column, new_classes=new_class or (), csv=csv
    )
    print(
        f"Answers: {done.new:,} new, {done.corrected:,} corrected, "
        f"{done.unchanged:,} already in the log."
    )
    if done.unknown:
        print(f"Skipped, since the log does not have their ID: {done.unknown:,}.")


@review.command()
def trace(
    store: StoreLocation,
    id: Annotated[str, Argument(metavar="ID", help="A decision_id, or your own ID.")],
    as_json: Json = False,
) -> None:
    """Show one case's inputs, decisions and answers.

    Example: demur review trace log.db C-1042
    """
    import demur.review

    story = demur.review.trace(store, id)
    if as_json:
        print(story.model_dump_json(indent=2))
    else:
        print(
            "\n\n".join("\n".join(map(printable, _story_lines(each))) for each in story.decisions)
        )


@review.command()
def forget(
    store: StoreLocation,
    ids: Annotated[
        list[str] | None,
        Option("--id", metavar="ID", help="A decision_id, or your own ID. Repeatable."),
    ] = None,
    older_than: Annotated[
        float | None, Option(metavar="DAYS", help="Every decision older than this.")
    ] = None,
) -> None:
    """Erase inputs for good, by ID or age. The IDs, results, answers and counts stay.

    Example: demur review forget log.db --older-than 90
    """
    import demur.review

    n_erased = demur.review.forget(store, ids or (), older_than=older_than)
    print(f"Decisions whose inputs were erased: {n_erased:,}.")


@review.command()
def export(store: StoreLocation, output: _Output = None) -> None:
    """Write the answered cases for training.

    Each has a weight that undoes its selection.

    Example: demur review export log.db -o answers.csv
    """
    import demur.review

    notices.info("Wrote %s answered cases.", f"{demur.review.export(store, _file(output)):,}")


@review.command()
def decisions(
    store: StoreLocation,
    output: _Output = None,
    since: Annotated[
        str | None, Option(metavar="DATE", help="The first day, such as 2026-01-01, in UTC.")
    ] = None,
    until: Annotated[
        str | None, Option(metavar="DATE", help="The last day. Either may also be a time.")
    ] = None,
) -> None:
    """Write each decision as it was made.

    Each has its time, model, inputs and verdict.

    Example: demur review decisions log.db -o march.csv --since 2026-03-01 --until 2026-03-31
    """
    import demur.review

    n_written = demur.review.decisions(store, _file(output), since=since, until=until)
    notices.info("Wrote %s decisions.", f"{n_written:,}")


def _file(output: str | None) -> str | None:
    return None if output in ("-", "/dev/stdout") else output


def _story_lines(decision: Any) -> Iterator[str]:
    from demur.tables.cells import cell_text

    when = "{:%Y-%m-%d %H:%M:%S} UTC".format
    yield f"Decision {decision.decision_id}" + (f", case {decision.id}" if decision.id else "")
    for name, value in (decision.inputs or {}).items():
        yield f"  {name}: {cell_text(value) or '(missing)'}"
    cost = "an unreadable cost" if decision.cost is None else f"cost {decision.cost:g}"
    result = f"rejected as {decision.reason}" if decision.rejected else "accepted"
    yield f"{when(decision.time)}  {result} by model {decision.model} at {cost}"
    yield f"  best guess: {decision.best_guess}, with confidence {decision.confidence:.3f}"
    if decision.guaranteed is not None:
        yield f"  {'under' if decision.guaranteed else 'outside'} the model's guarantee"
    if decision.detail:
        yield f"  detail: {decision.detail}"
    if decision.shortlist:
        yield f"  shortlist: {', '.join(decision.shortlist)}"
    for reason in decision.because:
        yield "  because: {column} favours {favours} over {over} ({size:+.2f})".format(**reason)
    if decision.spot_check:
        yield f"  drawn for a spot check, with a chance of {decision.chance:g}"
    for given in decision.answers:
        said = "withdrew the answer" if given.answer is None else f"answered {given.answer}"
        if given.truth:
            said += ", as the real outcome"
        yield f"{when(given.time)}  {given.by} {said}"
    if decision.forgotten:
        yield f"{when(decision.forgotten)}  its inputs were erased"
    if decision.open:
        yield "It is waiting for a review."
