"""`demur renew`."""

from typing import Annotated

from typer import Exit, Option

from demur.cli._inspect import print_field
from demur.cli._options import Json, ModelFile


def renew(
    model: ModelFile,
    log: Annotated[
        str | None, Option(metavar="STORE", help="The model's log: a file or a PostgreSQL URL.")
    ] = None,
    history: Annotated[
        list[str] | None,
        Option(
            metavar="TABLE",
            help="Training rows, to which verdicts are added for a challenger. Repeatable.",
        ),
    ] = None,
    max_error: Annotated[
        float | None,
        Option(
            metavar="E", help="The target error among accepted rows. The default is the card's."
        ),
    ] = None,
    output: Annotated[
        str | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write any successor here for approval, and leave the model as it is.",
        ),
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would be done.")] = False,
    undo: Annotated[
        bool, Option("--undo", help="Go back to the file before the last renewal.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Bring a model up to date with its log.

    The status is 3 if a promise is broken and stays so, and 4 if it is not known to hold.

    Example: demur renew model.onnx --log log.db --history claims.csv
    """
    import demur

    renewal = demur.renew(
        model, log, history=history, max_error=max_error, output=output, dry_run=dry_run, undo=undo
    )
    if as_json:
        print(renewal.model_dump_json(indent=2))
    else:
        for step in renewal.steps:
            print_field(step.name, [step.words])
        if not renewal.changed:
            print("The file is unchanged.")
    raise Exit(renewal.status)
